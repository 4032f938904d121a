"""AKG's tuning attrs: where they come from, and what they mean."""
