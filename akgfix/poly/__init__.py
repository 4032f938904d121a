"""The polyhedral model: statements, access relations, dependences and schedule trees."""
