"""What makes a result pleasant in a notebook: a short repr, a picture and a table.

The pictures and tables are made in `report.displays`, which is imported on first use.
"""

from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload

if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import SupportsIndex

    from pandas import DataFrame

_NAMES_SHOWN = 5
T = TypeVar("T")


class Named(Protocol):
    @property
    def name(self) -> str: ...


N = TypeVar("N", bound=Named)


def named(items: "Iterable[N]", name: str) -> N:
    """The item with this name.

    Raises:
        KeyError: There is none.
    """
    items = list(items)
    return items[position_of(name, [item.name for item in items])]


def position_of(name: str, names: list[str]) -> int:
    if name not in names:
        more = ", …" if len(names) > _NAMES_SHOWN else ""
        listed = ", ".join(names[:_NAMES_SHOWN]) + more
        raise KeyError(f"No sequence is called {name}. The names are {listed}")
    return names.index(name)


class Displayed:
    """A base for results. A dataclass must say `repr=False` to keep this repr."""

    def __repr__(self) -> str:
        from morphogen.report import displays

        return f"<{displays.describe(self)}>"

    def _repr_html_(self) -> str:
        from morphogen.report import displays

        return displays.html(self)

    def to_pandas(self, table: str | None = None) -> "DataFrame":
        """The result as a table.

        Args:
            table: Which one, where there are several; see docs/notebooks.md.

        Raises:
            MorphogenError: There is no such table. The message lists those that there are.
        """
        from morphogen.report import displays

        return displays.table(self, table)


class Results(Displayed, list[T]):
    """A list with a result for each sequence, which can also be looked up by its name."""

    @overload
    def __getitem__(self, key: "SupportsIndex | str") -> T: ...

    @overload
    def __getitem__(self, key: slice) -> list[T]: ...

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            sequences = [getattr(result, "sequence", result) for result in self]
            key = position_of(key, [str(getattr(one, "name", one)) for one in sequences])
        found = super().__getitem__(key)
        return Results(found) if isinstance(key, slice) else found


class Scores(Displayed, dict[str, Any]):
    """A dict of scores, as in its JSON file. `print` shows all of it."""

    def __str__(self) -> str:
        return dict.__repr__(self)
