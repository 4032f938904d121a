"""The mapped schedule, and the one lowering that makes it from a Plan. Nothing is chosen here."""
