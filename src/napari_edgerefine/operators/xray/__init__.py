"""X-ray projection: geometry, projector, operators and their forms."""
