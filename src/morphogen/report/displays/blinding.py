"""A blind test."""

from collections.abc import Iterator
from functools import partial

from morphogen.blinding.results import BlindTest, percent
from morphogen.report.blind import mistakes_figure
from morphogen.report.displays.display import Display, Row, display, flat, plot_of


@display.register
def _test(test: BlindTest) -> Display:
    if test.overall is None:
        return Display(f"BlindTest {test.page}, without answers yet", test.lines())
    return Display(
        f"BlindTest {test.page}: {percent(test.overall.mistaken)} mistaken",
        test.lines(),
        plot=lambda: plot_of(partial(mistakes_figure, test)),
        tables={"raters": partial(_raters, test), "clips": lambda: map(flat, test.clips)},
        shows_table=False,
    )


def _raters(test: BlindTest) -> Iterator[Row]:
    for name, mistakes in test.raters.items():
        yield {"rater": name, **flat(mistakes)}
