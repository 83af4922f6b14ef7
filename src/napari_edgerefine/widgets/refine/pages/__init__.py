"""The main dock's tabs and their controls."""
