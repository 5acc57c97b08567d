"""Published measurements, and kernels written to their descriptions."""
