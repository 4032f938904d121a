"""Many kernels at once: batches and workers."""
