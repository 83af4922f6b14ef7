"""The ways to sharpen a field."""
