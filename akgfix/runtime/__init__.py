"""Compile, cache and launch code: on the host, under emulation, or on a GPU."""
