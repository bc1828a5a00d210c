"""Graders of whole sequences."""
