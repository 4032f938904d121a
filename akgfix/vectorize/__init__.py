"""Choose a vector axis for each statement: access patterns, the policies and the Plan."""
