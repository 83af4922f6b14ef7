"""The data term: working units, noise, nuisances, and the fidelity that combines them."""
