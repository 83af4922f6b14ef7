"""What the main dock draws in the viewer."""
