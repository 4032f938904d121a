"""Make AKG do better, or make its fault small."""
