"""The fast strategies: statements fused into sweeps and rows, and laid out for a machine."""
