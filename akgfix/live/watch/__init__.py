"""Check and time AKG's own kernels while a command runs."""
