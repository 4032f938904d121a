"""Values shared by every stage: dtypes, graphs, expressions, targets, errors and findings."""
