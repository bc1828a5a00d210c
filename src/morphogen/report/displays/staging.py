"""Stage models and their answers."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import nan

from morphogen.report.displays.display import (
    Display,
    Row,
    Strip,
    counted,
    display,
    listed,
    spread,
    strip_of,
    with_extras,
)
from morphogen.staging.model import StageModel
from morphogen.staging.staged import Staged


@display.register
def _model(model: StageModel) -> Display:
    return Display(f"StageModel at {model.size} px; stages {listed(model.stage_names)}")


@display.register
def _staged(staged: Staged) -> Display:
    seen = list(dict.fromkeys(filter(None, staged.names)))
    title = (
        f"Staged {staged.sequence.name}: {'; '.join(filter(None, [listed(seen), *staged.flags]))}"
    )
    return _display(title, [staged])


def display_all(staged: Sequence[Staged]) -> Display:
    flagged = sum(bool(one.flags) for one in staged)
    return _display(f"Stages of {counted(len(staged), 'sequence')}; {flagged} flagged", staged)


def _display(title: str, staged: Sequence[Staged]) -> Display:
    return Display(
        title,
        ["These stages are model-labelled."],
        lambda: list(map(_strip, spread(staged))),
        tables={"onsets": partial(_onsets, staged), "frames": partial(_frames, staged)},
    )


def _strip(one: Staged) -> Strip:
    return strip_of(one.sequence.name, one.sequence.frames, one.sequence.times, one.names)


def _onsets(staged: Sequence[Staged]) -> Iterator[Row]:
    for one in staged:
        for position, stage in enumerate(one.stage_names):
            onset = one.onsets[position] if one.onsets else None
            times = (onset.time, onset.earliest, onset.latest) if onset else (None, None, None)
            time, earliest, latest = (nan if time is None else time for time in times)
            row = {
                "sequence": one.sequence.name,
                "stage": stage,
                "onset": time,
                "earliest": earliest,
                "latest": latest,
                "status": onset.status if onset else None,
                "origin": "predicted",
                "note": "; ".join(one.flags),
                "group": one.sequence.group,
            }
            yield with_extras(row, one.sequence.conditions)


def _frames(staged: Sequence[Staged]) -> Iterator[Row]:
    for one in staged:
        frames = zip(one.sequence.times, one.names, one.confidence, strict=True)
        for time, stage, confidence in frames:
            row = {
                "sequence": one.sequence.name,
                "time": time,
                "stage": stage or None,
                "confidence": confidence,
                "origin": "predicted",
                "note": "; ".join(one.flags),
            }
            yield with_extras(row, one.sequence.conditions)
