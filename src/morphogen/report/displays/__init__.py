"""Reprs, pictures and tables of results, for notebooks.

A result is shown by the module here that is named after its own package. So a dataset's repr
never imports PyTorch.
"""

import importlib
from typing import TYPE_CHECKING

from morphogen.errors import MorphogenError, require_choice
from morphogen.notebook import Displayed, Results
from morphogen.report.displays.display import Display, display

if TYPE_CHECKING:
    from pandas import DataFrame

_ROWS_SHOWN = 8
_COLUMNS_SHOWN = 12


def _display_of(result: object) -> Display:
    sample = result[0] if isinstance(result, Results) and result else result
    own = next(kind for kind in type(sample).__mro__ if Displayed in kind.__bases__)
    module = importlib.import_module(f"{__name__}.{own.__module__.split('.')[1]}")
    return display(result) if sample is result else module.display_all(result)


def describe(result: object) -> str:
    return _display_of(result).title


def html(result: object) -> str:
    """The title, a picture, and the top of the first table."""
    from morphogen.report.pages import render

    shown = _display_of(result)
    first = table(result, None) if shown.tables and shown.shows_table else None
    head = None if first is None else first.iloc[:_ROWS_SHOWN, :_COLUMNS_SHOWN]
    return render(
        "display.html",
        shown=shown,
        strips=shown.strips(),
        plot=shown.plot(),
        rows=0 if first is None else len(first),
        table="" if head is None else head.to_html(index=False, na_rep="", float_format=_number),
    )


def _number(value: float) -> str:
    return f"{value:.4g}"


def table(result: object, name: str | None) -> "DataFrame":
    from pandas import DataFrame

    shown = _display_of(result)
    if not shown.tables:
        raise MorphogenError(f"There is no table of this: {shown.title}.")
    name = name or next(iter(shown.tables))
    require_choice("The table", name, tuple(shown.tables))
    return DataFrame(list(shown.tables[name]()))
