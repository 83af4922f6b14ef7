"""What the user has drawn: labels to refine, and strokes that correct a result."""
