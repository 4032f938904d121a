"""The prover: named obligations on a mapped schedule, and witnesses against them."""
