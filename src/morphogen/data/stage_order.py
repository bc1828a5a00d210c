"""The order of stages, from the user or from how they follow each other in the data."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from statistics import fmean

from morphogen.data.options import MAX_STAGES
from morphogen.errors import MorphogenError, require

Course = Sequence[tuple[float, str]]


def spellings(labels: Iterable[str], preferred: Sequence[str] = ()) -> dict[str, str]:
    """One spelling for labels that differ only in letter case: the given or commonest one."""
    counts = Counter(labels)
    best = {label.casefold(): label for label, _ in reversed(counts.most_common())}
    best |= {label.casefold(): label for label in preferred}
    return {label: best[label.casefold()] for label in counts}


def as_number(label: str) -> float | None:
    try:
        number = float(label.replace(",", "."))
    except ValueError:
        return None
    return number if abs(number) < float("inf") else None


def stage_order(courses: Sequence[Course], given: Sequence[str]) -> list[str]:
    """`courses` hold each sequence's labelled frames as (time, stage)."""
    times = defaultdict(list)
    for course in courses:
        for time, stage in course:
            times[stage].append(time)
    require(
        len(times) <= MAX_STAGES,
        f"The data has {len(times):,} different stages; the limit is {MAX_STAGES}. "
        "Is the right column used for stage?",
    )
    if given:
        unknown = [stage for stage in times if stage not in given]
        require(not unknown, f"Add {', '.join(unknown)} to --stage-order: the data has them.")
        return [stage for stage in dict.fromkeys(given) if stage in times]
    before = _precedence(courses)
    numbers = {stage: as_number(stage) for stage in times}
    if None not in numbers.values():
        rising = sorted(times, key=lambda stage: numbers[stage] or 0)
        agreement = sum(before[a, b] - before[b, a] for a, b in combinations(rising, 2))
        return rising if agreement >= 0 else rising[::-1]
    mean_time = {stage: fmean(found) for stage, found in times.items()}
    order, left = [], sorted(times, key=mean_time.__getitem__)
    while left:
        free = [a for a in left if not any(before[b, a] > before[a, b] for b in left)]
        if not free or (len(free) > 1 and mean_time[free[0]] == mean_time[free[1]]):
            raise MorphogenError(
                f"The data does not show the order of the stages {', '.join(free[:2] or left)}. "
                "Give it with --stage-order."
            )
        order.append(free[0])
        left.remove(free[0])
    return order


def _precedence(courses: Sequence[Course]) -> Counter[tuple[str, str]]:
    """In how many sequences one stage comes before another."""
    before: Counter[tuple[str, str]] = Counter()
    for course in courses:
        times = defaultdict(list)
        for time, stage in course:
            times[stage].append(time)
        before.update(combinations(sorted(times, key=lambda stage: fmean(times[stage])), 2))
    return before
