"""A trained generator."""

from dataclasses import replace
from functools import partial

from morphogen.data.writing import to_bytes
from morphogen.report.displays.data import sequence_strip
from morphogen.report.displays.display import STRIPS, Display, Strip, counted, display, listed
from morphogen.synthesis.run import Run


@display.register
def _run(run: Run) -> Display:
    manifest = run.manifest
    trained = f"{counted(manifest.steps, 'step')} in {manifest.seconds / 60:.1f} min"
    state = "" if manifest.finished else ", not finished"
    stages = f"Stages: {listed(manifest.stage_names)}. " if manifest.labelled else ""
    return Display(
        f"Run {run.folder}: {run.recipe} at {run.size} px, {trained}{state}",
        [f"{stages}The sequences below are generated, and not screened for copies."],
        partial(_samples, run),
        tables={"curves": lambda: manifest.curves},
        shows_table=False,
    )


def _samples(run: Run) -> list[Strip]:
    made = run.sequences(STRIPS, screen=False)
    return [sequence_strip(replace(one, frames=to_bytes(one.frames))) for one in made]
