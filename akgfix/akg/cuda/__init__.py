"""Read the dumps that AKG leaves for a cuda kernel."""
