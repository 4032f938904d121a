"""Put repaired kernels into MindSpore's cache."""
