"""Read the CUDA that AKG generated, into a mapped schedule."""
