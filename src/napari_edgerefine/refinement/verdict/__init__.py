"""From a candidate to evidence, and from evidence to checks."""
