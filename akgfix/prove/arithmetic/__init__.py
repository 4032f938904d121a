"""Compare two terms: the same, the same but for rounding, or different on some inputs."""
