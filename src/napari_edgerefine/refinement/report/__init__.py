"""The verdict and its figures, in words and tables."""
