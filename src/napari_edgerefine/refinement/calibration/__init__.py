"""The first stage of a run: all that is estimated before the edges are refined."""
