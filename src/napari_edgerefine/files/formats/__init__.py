"""One file format per module. Each has `describe(path, part) -> Stored`."""
