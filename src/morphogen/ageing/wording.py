"""The results in words."""

from collections import Counter
from collections.abc import Sequence
from math import isnan

import numpy as np

from morphogen.ageing.fates import Fate
from morphogen.ageing.results import Condition, Specimen, Tempo
from morphogen.stats.intervals import Estimate

FEWEST_GROUPS = 3  # With fewer on either side, no difference is claimed.
_MOST_NAMED = 3  # Conditions in the answer.
_NOTABLE_DELAY = 0.05  # Of the course. A shorter one stays in the table.
_FATE_NOTES = {
    Fate.DIED: "died or broke up at {when}: it changed suddenly, and developed no further",
    Fate.ARRESTED: "arrested at {when}: it stopped changing while the reference goes on",
    Fate.NEVER_STARTED: "never started: it is empty, or shows next to none of the usual change",
    Fate.UNUSUAL: "unusual from {when}: it looks unlike the reference at any age",
}


def with_interval(estimate: Estimate, digits: int = 2) -> str:
    """Such as "0.42 (0.39 to 0.46)"."""
    value, low, high = (
        "?" if isnan(number) else f"{number:z.{digits}f}"
        for number in (estimate.value, estimate.low, estimate.high)
    )
    return value if low == high == "?" else f"{value} ({low} to {high})"


def time_digits(result: Tempo) -> int:
    """Enough decimals to show about a hundredth of the course."""
    return max(0, round(2.2 - np.log10(result.end - result.start)))


def fate_note(fate: Fate, left_at: float, unit: str) -> str:
    when = f"frame {left_at:g}" if unit == "frames" else f"{round(left_at, 2):g} hours"
    return _FATE_NOTES.get(fate, "").format(when=when)


def condition_note(tempo: Estimate, specimens: Sequence[Specimen]) -> str:
    if not isnan(tempo.value):
        return "no interval: it needs two groups on each side" if isnan(tempo.low) else ""
    if all(specimen.fate == Fate.NOT_SCORED for specimen in specimens):
        return Counter(specimen.note for specimen in specimens).most_common(1)[0][0]
    if any(specimen.fate == Fate.NORMAL for specimen in specimens):
        return "no reference specimen developed normally"
    return "no specimen developed normally"


def answer(result: Tempo) -> str:
    """The result in a sentence."""
    reference, *others = result.conditions.values()
    if isnan(reference.tempo.value):
        return f"No tempo can be given: {reference.note}."
    if not others:
        return _among_specimens(result.specimens)
    others.sort(key=lambda other: -np.nan_to_num(abs(np.log(other.tempo.value)), nan=np.inf))
    clauses = [_against(other, reference, result) for other in others[:_MOST_NAMED]]
    if len(others) > _MOST_NAMED:
        clauses.append(f"the table has {len(others) - _MOST_NAMED:,} more")
    return "; ".join(clauses) + "."


def abnormal_counts(result: Tempo) -> str:
    """How many specimens left the usual course, and how."""
    counts = Counter(specimen.fate for specimen in result.specimens if specimen.abnormal)
    scored = sum(specimen.fate != Fate.NOT_SCORED for specimen in result.specimens)
    if not counts:
        return f"None of {scored:,} specimens left the usual course." if scored else ""
    ways = ", ".join(f"{count:,} {fate}" for fate, count in counts.most_common())
    return f"{counts.total():,} of {scored:,} specimens left the usual course: {ways}."


def _among_specimens(specimens: Sequence[Specimen]) -> str:
    normal = [specimen for specimen in specimens if specimen.fate == Fate.NORMAL]
    if len(normal) == 1:
        return f"Only {normal[0].sequence} has a tempo, so there is none to compare it with."
    slowest = min(normal, key=lambda specimen: specimen.tempo)
    fastest = max(normal, key=lambda specimen: specimen.tempo)
    return (
        f"Against the rest, the tempos of {len(normal):,} normal specimens run from "
        f"{slowest.tempo:.2f} ({slowest.sequence}) to {fastest.tempo:.2f} ({fastest.sequence})."
    )


def _against(condition: Condition, reference: Condition, result: Tempo) -> str:
    name = condition.name
    if isnan(condition.tempo.value):
        return f"{name} has no tempo, since {condition.note}"
    if min(condition.groups, reference.groups) < FEWEST_GROUPS:
        tempo = f"{condition.tempo.value:.2f} times the tempo of {reference.name}"
        return f"{name} has {tempo}, from too few groups to tell a difference from chance"
    tempo = with_interval(condition.tempo)
    if condition.tempo.excludes(1):
        pace = "slower" if condition.tempo.value < 1 else "faster"
        clause = f"{name} develops {pace} than {reference.name}, at a tempo of {tempo}"
    else:
        clause = f"{name} is not clearly faster or slower than {reference.name}, at {tempo}"
    delay = condition.delay.value
    if condition.delay.excludes(0) and abs(delay) > _NOTABLE_DELAY * (result.end - result.start):
        lag = f"{abs(delay):.{time_digits(result)}f} {result.unit}"
        clause += f", and starts {lag} {'later' if delay > 0 else 'earlier'}"
    return clause
