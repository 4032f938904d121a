"""Run the real AKG."""
