"""Shrink a kernel while it keeps a fault."""
