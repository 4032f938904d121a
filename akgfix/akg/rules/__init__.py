"""AKG's rules, to explain what it did and to predict what it will do."""
