"""Volumes larger than memory, refined in overlapping tiles from and to OME-Zarr."""
