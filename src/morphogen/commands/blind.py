"""`blind`: test whether people can tell generated time-lapses from real ones."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from morphogen.blinding import study
from morphogen.blinding.answers import read_answers
from morphogen.blinding.results import BlindTest, scored
from morphogen.data.loading import Data, load
from morphogen.data.options import ReadOptions
from morphogen.data.summary import warn_of_notes
from morphogen.errors import require, require_range
from morphogen.report import blind as report
from morphogen.storage import PathLike, claim, output_folder

if TYPE_CHECKING:
    from morphogen.synthesis.run import Run

MOST_CLIPS = 200  # Of each kind: over an hour of a rater's time.
_MOST_PIXELS = 250_000_000  # A browser holds them all decoded, at 4 bytes each.
log = logging.getLogger(__name__)


def blind(
    run: "PathLike | Run | None" = None,
    real: Data | None = None,
    out: PathLike = "blind-test",
    *,
    answers: Sequence[PathLike] | PathLike = (),
    count: int = 20,
    frames: int | None = None,
    seed: int | None = None,
    device: str = "auto",
    read: ReadOptions | None = None,
) -> BlindTest:
    """Write a page on which raters call time-lapses real or generated, or score their answers.

    Args:
        run: The generator, or its folder. Scoring does not need it.
        real: The real time-lapses. Scoring does not need them.
        out: A new folder for the page and its key or, with `answers`, that same folder.
        answers: The files that raters downloaded from the page.
        count: Sequences of each kind, as far as `real` has them.
        frames: Frames of each. By default the run's, unless most real sequences have fewer.
        seed: Makes the test repeatable, and so its key too. By default it is drawn, and not kept.
        device: auto, cpu, cuda[:N] or mps.
        read: How to read `real`.

    Returns:
        The paths of the page and the key and, with `answers`, the results.

    Raises:
        MorphogenError: `real` does not fit the run, `out` is taken, or an answer is unreadable,
            repeated or of another test.
    """
    folder = Path(out)
    test = BlindTest(folder / report.PAGE, folder / study.KEY)
    paths = [answers] if isinstance(answers, str | os.PathLike) else answers
    if paths:
        test = _score(test, folder, [Path(path) for path in paths])
    else:
        require(run is not None and real is not None, "A new blind test needs RUN and --real.")
        assert run is not None
        assert real is not None
        require_range("--count", count, 1, MOST_CLIPS)
        require_range("--seed", seed, 0, 2**63)
        with output_folder(folder) as partial:
            _write(partial, run, real, count, frames, np.random.default_rng(seed), device, read)
    for line in test.lines():
        log.info("%s", line)
    if paths:
        log.info("Open %s", folder / report.RESULTS)
    else:
        log.info("When their files are back, repeat this command with --answers FILE...")
    return test


def _write(
    folder: Path,
    run: "PathLike | Run",
    real: Data,
    count: int,
    frames: int | None,
    rng: np.random.Generator,
    device: str,
    read: ReadOptions | None,
) -> None:
    # Here, since scoring answers has no use for PyTorch.
    from morphogen.commands.extra import require_same_channels
    from morphogen.commands.generate import generate
    from morphogen.synthesis.run import Run
    from morphogen.synthesis.settings import MAX_GENERATED_FRAMES, MAX_SEED

    require_range("--frames", frames, 1, MAX_GENERATED_FRAMES)
    model = run if isinstance(run, Run) else Run(run, device)
    dataset = load(real, model.size, read, model.pixels)
    warn_of_notes(dataset)
    require(not dataset.synthetic, "--real holds generated sequences. Give it real ones.")
    require_same_channels("The run", model.pixels, dataset)
    frames = frames or min(model.manifest.frames, int(np.median(dataset.lengths)))
    chosen = dataset.subset(study.choose_real(dataset, count, frames, rng))
    require(
        2 * len(chosen) * frames * model.size**2 <= _MOST_PIXELS,
        "So many frames would overload a browser. Give a smaller --count or --frames.",
    )
    length = max(frames, model.manifest.frames)
    made = generate(model, count=len(chosen), frames=length, seed=int(rng.integers(MAX_SEED)))
    assert made is not None
    clips = study.shuffled_clips(chosen.sequences, made.sequences, frames, rng)
    name = study.new_study_name()
    report.write_rater_page(folder / report.PAGE, name, np.stack([clip.frames for clip in clips]))
    study.write_key(folder, clips)
    study.BlindManifest(study=name, clips=len(clips), frames=frames, size=model.size).write(folder)
    log.info("The test has %d real and as many generated clips of %d frames.", len(chosen), frames)


def _score(test: BlindTest, folder: Path, paths: Sequence[Path]) -> BlindTest:
    manifest = study.BlindManifest.read(folder)
    with claim(folder):
        truths, sequences = study.read_key(folder, manifest.clips)
        test = scored(test, truths, sequences, read_answers(paths, manifest))
        report.write_results(folder, test)
    return test
