"""The folder that `tempo` writes: tables, figures and a page."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from math import isnan
from pathlib import Path
from warnings import catch_warnings, filterwarnings

from matplotlib import rc_context
from matplotlib.figure import Figure

from morphogen.ageing import wording
from morphogen.ageing.fates import ABNORMAL, Fate
from morphogen.ageing.region import Region
from morphogen.ageing.results import Tempo
from morphogen.data.summary import shortened
from morphogen.data.timelapse import Dataset
from morphogen.report import tempo_figures, tempo_pictures
from morphogen.report.pages import render
from morphogen.report.tempo_tables import write_tables
from morphogen.storage import Manifest

FIGURES = "figures"


@dataclass(frozen=True, kw_only=True)
class TempoManifest(Manifest):
    """What was compared, and the answer."""

    kind = "tempo analysis"
    by: str | None
    reference: str
    time_unit: str
    answer: str
    cautions: list[str]
    synthetic: bool


def write_report(
    folder: Path, result: Tempo, dataset: Dataset, region: Region, model_labelled: bool
) -> None:
    """Fill `folder`. `model_labelled` says that the onsets come from a stage model."""
    write_tables(folder, result, dataset)
    figures = _write_figures(folder / FIGURES, result, dataset)
    page = render(
        "tempo.html",
        result=result,
        dataset=dataset,
        figures=figures,
        plotted=len(tempo_figures.shown_conditions(result)),
        abnormal=tempo_pictures.abnormal_examples(result, dataset),
        abnormal_counts=wording.abnormal_counts(result),
        measured=tempo_pictures.measured_examples(dataset, region),
        model_labelled=model_labelled,
        notes=[shortened(note) for note in dataset.notes],
        fates=[*ABNORMAL, Fate.NOT_SCORED],
        digits=wording.time_digits(result),
        with_interval=wording.with_interval,
        isnan=isnan,
    )
    (folder / "report.html").write_text(page, encoding="utf-8", errors="replace")
    TempoManifest(
        by=result.by,
        reference=result.reference,
        time_unit=result.unit,
        answer=result.answer,
        cautions=result.cautions,
        synthetic=dataset.synthetic,
    ).write(folder)


def _write_figures(folder: Path, result: Tempo, dataset: Dataset) -> dict[str, str]:
    """Save each figure as SVG and PDF, and return it as an address that needs no file."""
    folder.mkdir()
    addresses = {}
    with rc_context(tempo_figures.STYLE), catch_warnings():
        filterwarnings("ignore", "Glyph .* missing")  # The browser draws them, in its own fonts.
        for name, figure in _figures(result, dataset):
            svg = folder / f"{name}.svg"
            figure.savefig(svg, metadata={"Date": None})
            figure.set_layout_engine("none")  # Laying it out again would take as long as drawing.
            figure.savefig(svg.with_suffix(".pdf"), metadata={"CreationDate": None})
            encoded = base64.b64encode(svg.read_bytes()).decode()
            addresses[name] = f"data:image/svg+xml;base64,{encoded}"
    return addresses


def _figures(result: Tempo, dataset: Dataset) -> Iterator[tuple[str, Figure]]:
    if not isnan(result.conditions[result.reference].tempo.value):
        yield "ages", tempo_figures.age_against_time(result)
        yield "tempos", tempo_figures.specimen_dots(result)
        yield "equal-time", tempo_pictures.side_by_side(result, dataset, by_age=False)
        yield "equal-age", tempo_pictures.side_by_side(result, dataset, by_age=True)
    if result.onsets:
        yield "onsets", tempo_figures.stage_onsets(result)
