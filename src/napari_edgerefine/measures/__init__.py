"""Sizes, surfaces and places, measured on a result. Nothing here touches a file."""
