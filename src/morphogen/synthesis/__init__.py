"""The generator recipes, and what they share."""
