"""The estimate of a mapped schedule's time on a GPU."""
