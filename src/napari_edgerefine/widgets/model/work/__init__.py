"""Jobs, and running them in the background."""
