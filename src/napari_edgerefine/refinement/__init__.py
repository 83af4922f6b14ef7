"""Edge refinement: levels, methods, the descent, the verdict and the report."""
