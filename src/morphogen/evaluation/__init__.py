"""Measures of generated time-lapses against real ones."""
