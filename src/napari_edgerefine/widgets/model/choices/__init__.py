"""Settings as they are being entered."""
