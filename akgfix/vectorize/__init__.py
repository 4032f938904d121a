"""Choose a vector axis for each statement: access patterns, and the per-filter policy."""
