"""Print a mapped schedule as C or CUDA. A printer decides nothing."""
