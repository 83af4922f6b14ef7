"""The finite volumes and the solver that light, current and heat share."""
