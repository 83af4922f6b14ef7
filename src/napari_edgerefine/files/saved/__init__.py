"""Saved runs and settings, which every later version must open."""
