import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from morphogen.commands.generate import generate
from morphogen.data.loading import GENERATED, Data, load
from morphogen.data.options import DEFAULT_SIZE, ReadOptions
from morphogen.data.summary import shortened
from morphogen.data.timelapse import Dataset
from morphogen.errors import require, require_choice, require_range
from morphogen.evaluation.judging import MOST_GENERATED, judge
from morphogen.evaluation.records import Candidate, Training
from morphogen.evaluation.standard import STANDARD_NETWORKS
from morphogen.evaluation.verdict import verdict
from morphogen.notebook import Scores
from morphogen.report.evaluation import write_report
from morphogen.report.metrics import metrics_of
from morphogen.storage import Manifest, PathLike, kind_of, output_folder, read_manifest, write_json
from morphogen.synthesis.run import RUN, Run
from morphogen.training.device import choose_runtime

_FEWEST_FRAMES = 3
_MOST_FRAMES = 100
log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ReportManifest(Manifest):
    kind = "report"


def evaluate(
    generated: Data | Sequence[PathLike] | Mapping[str, Data],
    real: Data,
    out: PathLike | None = None,
    *,
    count: int = 128,
    frames: int | None = None,
    size: int | None = None,
    stages: int | None = None,
    also: Sequence[str] = (),
    seed: int = 0,
    device: str = "auto",
    read: ReadOptions | None = None,
) -> Scores:
    """Judge generated time-lapses against real ones.

    Args:
        generated: A run or any DATA, or several in a list of paths or by name.
        real: The real DATA. `read` applies to it.
        out: A new folder for metrics.json and report.html.
        count: Sequences to draw from a run, with `seed`.
        frames: Frames judged in each sequence. By default, up to 10.
        size: Their side in pixels. By default, the smallest generated size.
        stages: Use this many equal spans of time as stages, in place of any labels.
        also: Standard networks to add: any of fid, fvd and inception-v3.

    Returns:
        What metrics.json holds.

    Raises:
        MorphogenError: The data cannot be read or is too short to judge, or `out` is taken.
    """
    require_range("--count", count, 1, MOST_GENERATED)
    require_range("--frames", frames, _FEWEST_FRAMES, _MOST_FRAMES)
    for name in also:
        require_choice("--also", name, tuple(STANDARD_NETWORKS))
    with output_folder(Path(out)) if out is not None else nullcontext() as folder:
        sources = _by_name(generated)
        real_data = load(real, size or min(map(_own_size, sources.values())), read)
        candidates = [
            _candidate(name, source, real_data, count, seed, device)
            for name, source in sources.items()
        ]
        judgement = judge(candidates, real_data, choose_runtime(device), frames, stages, also)
        for dataset in (real_data, *(candidate.dataset for candidate in candidates)):
            judgement.notes += map(shortened, dataset.notes)
        for result in judgement.results:
            for answer in verdict(judgement, result):
                log.info("%s: %s", result.candidate.name, answer)
        metrics = metrics_of(judgement)
        if folder:
            write_json(folder / "metrics.json", metrics)
            write_report(folder, judgement)
            ReportManifest().write(folder)
    if out is not None:
        log.info("Open %s", Path(out) / "report.html")
    return Scores(metrics)


def _is_path(source: object) -> bool:
    return isinstance(source, str) or hasattr(source, "__fspath__")


def _by_name(generated: Any) -> dict[str, Any]:
    if isinstance(generated, Mapping):
        require(generated, "There is nothing to evaluate.")
        return dict(generated)
    paths = [generated] if _is_path(generated) else generated
    if not (isinstance(paths, list | tuple) and paths and all(map(_is_path, paths))):
        return {"generated": generated}
    short = {Path(path).resolve().name: path for path in paths}
    return short if len(short) == len(paths) else {str(path): path for path in paths}


def _own_size(source: Any) -> int:
    if isinstance(source, Dataset):
        return source.size
    kind = kind_of(Path(source)) if _is_path(source) else None
    if kind in (RUN, GENERATED):
        manifest = read_manifest(Path(source), str(kind))
        return int(manifest.get("settings", manifest)["size"])
    return DEFAULT_SIZE


def _candidate(
    name: str, source: Any, real: Dataset, count: int, seed: int, device: str
) -> Candidate:
    if not (_is_path(source) and kind_of(Path(source)) == RUN):
        return Candidate(name, load(source, real.size, scale=real.pixels))
    run = Run(source, device)
    # Unscreened, or the copy measure would only ever say what screening let through.
    made = generate(run, count=count, seed=seed, keep_copies=True)
    assert made is not None
    dataset = load(made, real.size, scale=real.pixels)
    return Candidate(name, dataset, Training.of(run))
