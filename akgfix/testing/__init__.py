"""Run a plan against the NumPy meaning: inputs, tolerance, comparison and shrinking."""
