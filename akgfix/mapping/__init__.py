"""The mapped schedule, and the strategies that make one from a plan."""
