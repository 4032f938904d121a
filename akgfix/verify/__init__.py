"""Check a plan: prove it with isl, and run it against the NumPy meaning."""
