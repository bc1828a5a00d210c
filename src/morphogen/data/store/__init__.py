"""Decoded frames on disk, which never change once written, and the indexes that describe them."""
