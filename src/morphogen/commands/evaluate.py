import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from morphogen.commands.generate import generate
from morphogen.data.loading import GENERATED, Data, load
from morphogen.data.options import DEFAULT_SIZE, ReadOptions
from morphogen.data.summary import shortened
from morphogen.data.timelapse import Dataset
from morphogen.errors import require, require_choice, require_range
from morphogen.evaluation.judging import MOST_GENERATED, Candidate, Judgement, Result, judge
from morphogen.evaluation.standard import OPTIONAL
from morphogen.evaluation.verdict import verdict
from morphogen.report.evaluation import evaluation_page
from morphogen.storage import (
    PathLike,
    atomic_folder,
    kind_of,
    read_manifest,
    require_free,
    write_json,
    write_manifest,
)
from morphogen.synthesis.run import RUN, Run
from morphogen.training.device import choose_runtime

_TOP_LEVEL = (
    "frame_distance",
    "video_distance",
    "copies",
    "precision",
    "recall",
    "variety",
    "change",
)
log = logging.getLogger(__name__)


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
) -> dict[str, Any]:
    """Judge a run or generated DATA, or several in a list or by name, and return the metrics.

    With `out`, it also writes metrics.json and report.html there. `read` applies to `real`.
    """
    require_range("--count", count, 1, MOST_GENERATED)
    require_range("--frames", frames, 3, 100)
    for name in also:
        require_choice("--also", name, tuple(OPTIONAL))
    if out is not None:
        require_free(Path(out))
    sources = _by_name(generated)
    size = size or min(map(_own_size, sources.values()))
    real_data = load(real, size, read)
    candidates = [
        _candidate(name, source, real_data, count, seed, device) for name, source in sources.items()
    ]
    judgement = judge(candidates, real_data, choose_runtime(device), frames, stages, also)
    for dataset in (real_data, *(candidate.dataset for candidate in candidates)):
        judgement.notes += map(shortened, dataset.notes)
    metrics = _metrics(judgement)
    for result in judgement.results:
        for answer in verdict(judgement, result):
            log.info(
                "%s: %s %s. %s", result.candidate.name, answer.question, answer.word, answer.reason
            )
    if out is not None:
        with atomic_folder(Path(out)) as folder:
            write_json(folder / "metrics.json", metrics)
            page = evaluation_page(judgement)
            (folder / "report.html").write_text(page, encoding="utf-8", errors="replace")
            write_manifest(folder, "report", {})
        log.info("Open %s", Path(out) / "report.html")
    return metrics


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
    return Candidate(name, dataset, run.copies, run.manifest.get("curves", ()))


def _metrics(judgement: Judgement) -> dict[str, Any]:
    """The first candidate's numbers stand at the top level."""
    results = {result.candidate.name: _of_one(judgement, result) for result in judgement.results}
    judge = judgement.judge
    shared = {
        "size": judgement.whole_real.size,
        "frames": judgement.real.frames,
        "real_sequences": len(judgement.real),
        "stage_names": judgement.stage_names,
        "stage_judge_accuracy": judge and judge.accuracy,
        "not_measured": judgement.missing,
        "notes": judgement.notes,
    }
    first = next(iter(results.values()))
    return first | shared | ({"compared": results} if len(results) > 1 else {})


def _of_one(judgement: Judgement, result: Result) -> dict[str, Any]:
    columns = {
        "sequence": [sequence.name for sequence in result.clips.dataset],
        **result.per_sequence,
    }
    if "nearest_real" in columns:
        columns["nearest_real"] = [
            judgement.whole_real[i].name for i in result.per_sequence["nearest_real"]
        ]
    return {
        "name": result.candidate.name,
        **{
            name: result.generated[name].value if name in result.generated else None
            for name in _TOP_LEVEL
        },
        "verdict": [asdict(answer) for answer in verdict(judgement, result)],
        "measures": {
            name: asdict(estimate) | {"real": asdict(judgement.baseline[name])}
            for name, estimate in result.generated.items()
        },
        "sequences": [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ],
    }
