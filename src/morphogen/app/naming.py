"""The names of stages and grades, as the user gives and changes them."""

from collections.abc import Iterable, Sequence

from morphogen.data.options import MAX_STAGES
from morphogen.data.tables import as_label, tidy
from morphogen.errors import require

_LONGEST_NAME = 60


def checked_names(typed: Iterable[object], kind: str) -> list[str]:
    """The names as a table will give them back.

    Raises:
        MorphogenError: There are too many, or one is repeated or could not be read back.
    """
    texts = [text for text in (tidy(str(name)) for name in typed) if text]
    require(len(texts) <= MAX_STAGES, f"There are {len(texts)} {kind}s; the limit is {MAX_STAGES}.")
    names: list[str] = []
    for text in texts:
        name = as_label(text)
        require(name, f"A {kind} cannot be called {text}: in a table, that means no value.")
        require(len(name) <= _LONGEST_NAME, f"A {kind}'s name has {_LONGEST_NAME} letters at most.")
        require(name.casefold() not in map(str.casefold, names), f"{name} is named twice.")
        names.append(name)
    return names


def merged(first: Sequence[str], second: Sequence[str]) -> list[str]:
    """`first`, with each name that only `second` has after the one that it follows there."""
    names = list(first)
    folded = [name.casefold() for name in names]
    shared = [name.casefold() for name in second if name.casefold() in folded]
    place = folded.index(shared[0]) if shared else len(names)
    for name in second:
        if name.casefold() not in folded:
            names.insert(place, name)
            folded.insert(place, name.casefold())
        place = folded.index(name.casefold()) + 1
    return names


def spelt_as(name: str, preferred: Sequence[str]) -> str:
    return next((own for own in preferred if own.casefold() == name.casefold()), name)


def renamed(old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    """The new name of each old one that was replaced in its place."""
    if len(old) != len(new):
        return {}
    pairs = zip(old, new, strict=True)
    return {was: now for was, now in pairs if was not in new and now not in old}
