"""The docks for perturbation, repair and robustness."""
