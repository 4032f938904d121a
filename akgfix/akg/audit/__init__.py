"""Judge what the real AKG did."""
