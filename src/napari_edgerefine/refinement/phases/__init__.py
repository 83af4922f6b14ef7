"""The phases: what the user chooses, and the values and thresholds estimated from that."""
