"""The docks' state and work. Nothing here imports Qt."""
