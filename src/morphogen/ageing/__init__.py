"""Developmental age and tempo, learnt from the reference specimens and their own times."""
