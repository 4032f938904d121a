"""Change a kernel, or its settings, for the better."""
