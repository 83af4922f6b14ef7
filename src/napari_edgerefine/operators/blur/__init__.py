"""Blur by a point-spread function: the operator, its kernels and its form."""
