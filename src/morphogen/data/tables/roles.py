"""Which column of a table means what, from its title."""

import re
from collections.abc import Mapping, Sequence

from morphogen.data.tables.cells import plain
from morphogen.data.times import HOURS_PER_UNIT
from morphogen.errors import require_choice

Chosen = Mapping[str, str | Sequence[str]]  # The user's --column options: titles by role.
Roles = dict[str, list[int]]  # Positions of columns, by role.

CONDITION_MARK = "condition:"
GRADE_MARK = "grade:"

_UNITS = "|".join(HOURS_PER_UNIT)
_SPECIMENS = "embryo|specimen|oocyte|fish|larva|colony|plant|seed|seedling|fruit|organoid"
# For each role, the titles that are recognised without --column, best first.
TITLES = {
    "file": ("file", "file ?name|file ?path|path|image|image name|image file"),
    "sequence": ("sequence", "sequence (id|name)|video|video name"),
    "frame": ("frame", "frame (index|number)"),
    "time": (
        "hours",
        f"(elapsed ?)?(time ?)?(elapsed ?)?(in )?({_UNITS})(?<!^[sd])( h| elapsed)?",
        "time|elapsed|elapsed time|time elapsed|time ?stamp|date ?time|clock|time of day",
        "(elapsed |time |elapsed time )(h+ mm( ss)?|mm ss)",
        "date",
    ),
    "step": ("step", "time ?point"),
    "time_unit": ("time units?", "units?"),
    "onset": (f"onsets?( time)?( in)?( ({_UNITS}|frames?|steps?))?",),
    "stage": ("stage", "phase", "event"),
    "group": ("group", "group id|patient|patient id"),
    "grade": ("grade( .+)?|.+ grade|te|icm",),
    "split": ("split",),
    "exclude": ("excluded?",),
    "origin": ("origin",),
    "condition": (),
}
# Where each row is a whole specimen, these name it too.
_SPECIMEN_TITLES = (
    f"({_SPECIMENS}) ?(id|name)",
    f"({_SPECIMENS})( no| nr| number)?",
    "id|name|sample( id| name)?",
    "well( id)?|position",
)


def named_columns(chosen: Chosen) -> dict[str, list[str]]:
    """The titles that the user gave for each role."""
    named = {}
    for typed, titles in chosen.items():
        role = "time" if typed.lower() == "hours" else typed.lower()
        require_choice("The role in --column", role, tuple(TITLES))
        named[role] = [titles] if isinstance(titles, str) else list(titles)
    return named


def find_roles(header: Sequence[str], named: Mapping[str, Sequence[str]]) -> Roles:
    titles = [plain(title) for title in header]
    roles = {
        role: [i for name in names for i, title in enumerate(titles) if title == plain(name)]
        for role, names in named.items()
    }
    taken = {i for positions in roles.values() for i in positions}
    free = {
        i: title
        for i, title in enumerate(titles)
        if i not in taken and not header[i].startswith(CONDITION_MARK)
    }
    for role, patterns in TITLES.items():
        if role not in named:
            roles[role] = _first_match(patterns, free)
    if "sequence" not in named and not roles["sequence"] and not roles["file"]:
        roles["sequence"] = _first_match(_SPECIMEN_TITLES, free)
    only_a_clock = "time" not in named and [titles[i] for i in roles["time"]] == ["time"]
    if only_a_clock and "date" in titles:
        roles["time"].insert(0, titles.index("date"))
    return {role: positions for role, positions in roles.items() if positions}


def _first_match(patterns: Sequence[str], titles: Mapping[int, str]) -> list[int]:
    for pattern in patterns:
        positions = [i for i, title in titles.items() if re.fullmatch(pattern, title)]
        if positions:
            return positions
    return []
