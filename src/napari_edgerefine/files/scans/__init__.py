"""Scan files that carry their geometry, one kind per module.

Each module has `holds_scan(path)`, and `read(path)`, which leaves large data on the disk.
"""
