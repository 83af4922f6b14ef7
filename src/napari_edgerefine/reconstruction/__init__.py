"""Smooth starts."""
