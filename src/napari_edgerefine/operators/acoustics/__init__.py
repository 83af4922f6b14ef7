"""Photoacoustics, and the sound propagation behind it."""
