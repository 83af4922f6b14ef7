"""Light, current and heat: three instruments, and the finite volumes that they share."""
