"""Rewrite a kernel for AKG."""
