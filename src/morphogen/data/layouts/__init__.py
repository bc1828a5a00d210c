"""From a folder to a `Plan`: which files form which sequences, before any frame is decoded."""

from morphogen.data.layouts.plan import natural

__all__ = ["natural"]
