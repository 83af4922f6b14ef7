"""Scan files that carry their geometry, one kind per module."""
