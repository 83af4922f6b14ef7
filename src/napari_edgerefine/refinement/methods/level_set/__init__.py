"""The level set, which is the default method. `method` states its mathematics."""
