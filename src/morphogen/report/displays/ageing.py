"""What `tempo` finds."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import isnan

from morphogen.ageing.results import Specimen, Tempo
from morphogen.report.displays.display import Display, Row, counted, display, flat, plot_of


@display.register
def _tempo(result: Tempo) -> Display:
    return Display(
        f"Tempo of {counted(len(result.specimens), 'specimen')}: {result.answer}",
        result.cautions,
        plot=partial(_plot, result),
        tables={
            "conditions": partial(_conditions, result),
            "specimens": lambda: map(_specimen_row, result.specimens),
            "ages": partial(_ages, result.specimens),
            "onsets": lambda: map(flat, result.onsets),
        },
    )


@display.register
def _specimen(specimen: Specimen) -> Display:
    found = specimen.note if isnan(specimen.tempo) else f"tempo {specimen.tempo:.2f}"
    title = f"Specimen {specimen.sequence}: {specimen.fate.value}; {found}"
    return Display(title, tables={"ages": partial(_ages, [specimen])})


def _plot(result: Tempo) -> str:
    from morphogen.report.tempo_figures import specimen_dots

    has_tempos = not isnan(result.conditions[result.reference].tempo.value)
    return plot_of(partial(specimen_dots, result)) if has_tempos else ""


def _conditions(result: Tempo) -> Iterator[Row]:
    for name, condition in result.conditions.items():
        fates = {fate.value: count for fate, count in condition.fates.items()}
        yield {"condition": name, **flat(condition, leaving=("name", "fates")), **fates}


def _specimen_row(specimen: Specimen) -> Row:
    return {**flat(specimen, leaving=("times", "ages")), "fate": specimen.fate.value}


def _ages(specimens: Sequence[Specimen]) -> Iterator[Row]:
    for one in specimens:
        for time, age in zip(one.times, one.ages, strict=True):
            yield {"sequence": one.sequence, "condition": one.condition, "time": time, "age": age}
