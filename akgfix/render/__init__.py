"""Results as text, JSON and graphs. All of them show the same data."""
