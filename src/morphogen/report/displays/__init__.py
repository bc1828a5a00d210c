"""Reprs, pictures and tables of results, for notebooks."""

from typing import Any

from morphogen.notebook import brief_fields


def describe(result: object) -> str:
    return f"{type(result).__name__} {brief_fields(result)}"


def html(result: object) -> Any:
    return None


def table(result: object, name: str | None) -> Any:
    raise NotImplementedError
