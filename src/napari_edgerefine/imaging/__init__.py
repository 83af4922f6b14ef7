"""What a blurred image tells about itself: its flaws, blur, shading, noise and rough outlines."""
