"""All that is specific to the real compiler: running it, its dumps, and its behaviour."""
