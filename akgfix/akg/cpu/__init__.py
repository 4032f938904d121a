"""What AKG makes for a CPU."""
