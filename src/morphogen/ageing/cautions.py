"""What the experiment does not allow to be concluded."""

from collections.abc import Iterator, Mapping

import numpy as np

from morphogen.ageing.design import Design, columns_of, listing
from morphogen.ageing.fates import ABNORMAL, FOLLOWS, Fate
from morphogen.ageing.results import Condition
from morphogen.ageing.scoring import Scores
from morphogen.ageing.wording import FEWEST_GROUPS
from morphogen.data.timelapse import Array, Dataset

_FEW_GROUPS = 5  # Below this, nothing is trimmed, and an interval leans on its assumptions.
_MANY_COMPARISONS = 4
_MANY_ABNORMAL = 0.25
_OTHER_LOOK = 1.5  # Times the reference's own distance from its course.
_MOSTLY_BEYOND = 0.6  # Of a condition's frames.


def cautions(
    dataset: Dataset, design: Design, conditions: Mapping[str, Condition], scores: Scores
) -> list[str]:
    """A sentence or two for each weakness, the gravest first."""
    if np.isnan(conditions[design.reference].tempo.value):
        return [
            "Nothing can be concluded about tempo. Check that each sequence shows one specimen "
            "that stays in view (morphogen crop cuts them out), that the times count from the "
            "same event, and that the reference has several specimens that visibly develop."
        ]
    found = list(_of_looks(design, conditions, scores))
    if len(conditions) > 1:
        found = [*_of_batches(dataset, design), *_of_numbers(design, conditions), *found]
    elif conditions[design.reference].groups < _FEW_GROUPS:
        found.append("There are few groups to learn the usual course from, so it is uncertain.")
    if not dataset.timed:
        found.append(
            "The data has no times, so tempo is per frame. It compares speeds only if all "
            "sequences were filmed at one interval."
        )
    return found


def _of_batches(dataset: Dataset, design: Design) -> Iterator[str]:
    reference = design.conditions == design.reference
    columns = columns_of(dataset)
    batches = [name for name in dataset.condition_columns if name != design.by]
    for column in batches:
        values = np.array(columns[column], object)
        tied = [
            name
            for name in design.names[1:]
            if _coincide(values, design.conditions == name, reference, dataset.groups)
        ]
        if tied:
            yield (
                f"{listing(tied)}: no {column} is shared with {design.reference}. So an effect of "
                f"{design.by} cannot be told from one of {column}, and the intervals leave out "
                f"how much one {column} differs from another."
            )
    if not batches:
        yield (
            "The data names no plates or days. If each condition had its own, their effect cannot "
            f"be told from that of {design.by}. Add them as columns to have this checked."
        )


def _coincide(values: Array, one: Array, other: Array, groups: Array) -> bool:
    """Whether a column parts two conditions, other than by naming each group or specimen."""
    ours = set(values[one]) - {""}
    theirs = set(values[other]) - {""}
    count = len(ours) + len(theirs)
    is_batch = count == 2 or count < len(set(groups[(one | other) & (values != "")]))
    return bool(ours and theirs and is_batch and ours.isdisjoint(theirs))


def _of_numbers(design: Design, conditions: Mapping[str, Condition]) -> Iterator[str]:
    too_few = [name for name, one in conditions.items() if 0 < one.groups < FEWEST_GROUPS]
    few = [name for name, one in conditions.items() if FEWEST_GROUPS <= one.groups < _FEW_GROUPS]
    if too_few:
        yield (
            f"{listing(too_few)}: too few groups (under {FEWEST_GROUPS} with normal specimens). "
            f"It cannot be concluded whether a difference comes from {design.by} or from the "
            "particular groups."
        )
    if few:
        yield (
            f"{listing(few)}: few groups (under {_FEW_GROUPS}). One odd specimen can move the "
            "tempo, and an interval that includes 1 does not show that there is no difference."
        )
    if len(conditions) > _MANY_COMPARISONS:
        yield (
            f"There are {len(conditions) - 1:,} comparisons, and each interval misses its true "
            "value once in 20 times. One that barely excludes 1 is weak evidence."
        )


def _of_looks(design: Design, conditions: Mapping[str, Condition], scores: Scores) -> Iterator[str]:
    survivors = []
    unlike = []
    beyond = []
    for name, condition in conditions.items():
        own = [
            scores.specimens[index] for index in np.flatnonzero(design.conditions == name).tolist()
        ]
        normal = [one for one in own if one.fate == Fate.NORMAL]
        if not normal:
            continue
        if sum(condition.fates[fate] for fate in ABNORMAL) > _MANY_ABNORMAL * len(own):
            survivors.append(name)
        agreement = np.median([one.agreement for one in normal])
        if agreement < FOLLOWS or np.median([one.excess for one in normal]) > _OTHER_LOOK:
            unlike.append(name)
        if np.mean([(one.ages > scores.end).mean() for one in normal]) > _MOSTLY_BEYOND:
            beyond.append(name)

    def where(names: list[str]) -> str:
        return f" in {listing(names)}" if design.by else ""

    if unlike:
        yield (
            f"The specimens{where(unlike)} keep only loosely to the usual course. A "
            "difference in looks may pass for one in tempo, so check the pictures at equal age."
        )
    if survivors:
        yield (
            f"Many specimens{where(survivors)} left the usual course. The tempo is that of the "
            "others, and says nothing about them."
        )
    if beyond:
        yield (
            f"Most frames{where(beyond)} are older than any of the reference. The tempo rests "
            "on the early ones."
        )
