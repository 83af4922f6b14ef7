"""Parts of layers, and where they lie."""
