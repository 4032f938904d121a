"""Kernels in and out of files."""
