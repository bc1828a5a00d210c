"""Which specimens are compared with which."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from natsort import natsorted

from morphogen.data.timelapse import Array, Dataset
from morphogen.errors import MorphogenError, require

EVERY_SPECIMEN = "all"  # The one condition, where no column is given.
NO_VALUE = "(blank)"
_CONTROL = re.compile(
    r"control|ctrl|ctl|reference|ref|wt|wild.?type|untreated|vehicle|dmso|mock", re.IGNORECASE
)
_NAMES_SHOWN = 12


@dataclass(frozen=True)
class Design:
    """The condition of each sequence, and the one that the others are measured against."""

    by: str | None
    conditions: Array
    reference: str

    @property
    def names(self) -> list[str]:
        """The reference, and then the other conditions."""
        return [self.reference, *natsorted(set(self.conditions) - {self.reference})]


def columns_of(dataset: Dataset) -> dict[str, list[str]]:
    """Every column that can name conditions, with its value for each sequence."""
    columns = {"group": [s.group for s in dataset]} if any(s.group for s in dataset) else {}
    for name in dataset.grade_columns:
        columns[name] = [s.grades.get(name, "") for s in dataset]
    for name in dataset.condition_columns:
        columns[name] = [s.conditions.get(name, "") for s in dataset]
    return columns


def choose_design(dataset: Dataset, by: str | None, reference: str | None) -> Design:
    """Resolve --by and --reference, in any letter case.

    Without `reference`, it is the condition named like a control, or else the largest.

    Raises:
        MorphogenError: The column or the value is not in the data, or there is nothing to compare.
    """
    require(len(dataset) > 1, "The data has one sequence, so there is nothing to compare it with.")
    if by is None:
        require(reference is None, "--reference needs --by, the column that holds that value.")
        return Design(None, np.full(len(dataset), EVERY_SPECIMEN, object), EVERY_SPECIMEN)
    columns = columns_of(dataset)
    column = _named(by, list(columns))
    if column is None:
        known = f"It has: {listing(list(columns))}." if columns else "Add it to sequences.csv."
        raise MorphogenError(f"The data has no column '{by}' to compare by. {known}")
    counts = Counter(filter(None, columns[column]))
    require(counts, f"The column '{column}' is empty.")
    values = natsorted(counts)
    if reference is None:
        chosen = max(values, key=lambda value: (bool(_CONTROL.fullmatch(value)), counts[value]))
    else:
        chosen = _named(reference, values) or ""
        require(chosen, f"No sequence has the {column} '{reference}'. There is: {listing(values)}.")
    return Design(
        column, np.array([value or NO_VALUE for value in columns[column]], object), chosen
    )


def listing(names: Sequence[str]) -> str:
    """The first few names, with commas."""
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")


def _named(wanted: str, names: Sequence[str]) -> str | None:
    if wanted in names:
        return wanted
    alike = [name for name in names if _plain(name) == _plain(wanted)]
    return alike[0] if len(alike) == 1 else None


def _plain(name: str) -> str | float:
    """Typed as 20 or saved as 20.0, it is the same temperature."""
    try:
        return float(name)
    except ValueError:
        return name.strip().casefold()
