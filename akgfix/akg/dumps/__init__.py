"""What AKG leaves on disk for any target: its dumps, and MindSpore's kernel cache."""
