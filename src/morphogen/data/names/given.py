"""Read the times that the groups of a --pattern cut out of names."""

import re
from collections.abc import Sequence

import numpy as np

from morphogen.data.names.clocks import names_and_clocks
from morphogen.data.names.fields import Dialect
from morphogen.data.names.roles import Roles
from morphogen.data.names.timeline import Timeline, timeline
from morphogen.data.names.vocabulary import Kind
from morphogen.data.times import parse_times
from morphogen.errors import require

_DECIMAL = re.compile(r"-?\d+([.,]\d+)?")
_SHORT_DATE = re.compile(r"\d\d_\d\d_\d\d(_.*)?")


def given_times(parts: Sequence[Sequence[str]]) -> Timeline:
    """`parts` has, for each file, the texts of the groups time, time2 and so on."""
    texts = ["_".join(own) for own in parts]
    if all(map(_DECIMAL.fullmatch, texts)) and not all(map(str.isdecimal, texts)):
        numbers = parse_times(texts, "--pattern", 1, decimal_comma=True).hours
        return Timeline(numbers, False, steps=numbers)
    if len(parts[0]) >= 3 and all(map(_SHORT_DATE.fullmatch, texts)):
        texts = [f"20{text}" for text in texts]  # Three groups give year, month and day.
    distinct = list(dict.fromkeys(texts))
    names, clocks = names_and_clocks([f"{text}.suffix" for text in distinct], Dialect())
    roles = Roles(names, clocks)
    for column in names.columns:
        if roles.clock_of(column) or column.kind not in (Kind.WORD, Kind.CHANNEL, Kind.SETTING):
            roles.assign(column, roles.time)
    unread = [
        text
        for row, text in enumerate(distinct)
        if not roles.time or not all(column.fields[row] for column in roles.time)
    ]
    require(not unread, f"--pattern: cannot read '{next(iter(unread), '')}' as a time.")
    require(
        all(len(clock.orders) < 2 for clock in clocks),
        f"--pattern: '{distinct[0]}' could have the day or the month first. Give its year, month "
        "and day the groups time, time2 and time3.",
    )
    found = timeline(roles)
    row_of = {text: row for row, text in enumerate(distinct)}
    rows = np.array([row_of[text] for text in texts])
    steps = None if found.steps is None else found.steps[rows]
    return Timeline(found.times[rows], found.timed, found.needs_origin, steps)
