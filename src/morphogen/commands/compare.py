import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from morphogen.commands.evaluate import evaluate
from morphogen.commands.train import train
from morphogen.data.loading import Data, load
from morphogen.data.options import ReadOptions
from morphogen.data.tables import write_table
from morphogen.errors import require, require_choice
from morphogen.notebook import Scores
from morphogen.storage import (
    Manifest,
    PathLike,
    is_written,
    output_folder,
    require_free,
    resumable_folder,
)
from morphogen.synthesis.settings import RECIPES, SIZES

_TABLES = "tables.csv"
log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ComparisonManifest(Manifest):
    kind = "comparison"


def compare(
    data: Data,
    out: PathLike,
    *,
    recipes: Sequence[str] = ("tganv2", "tdgan"),
    sizes: Sequence[int] = (64, 128),
    stages: Sequence[int | str] = (5, 20),
    minutes: float | None = None,
    steps: int | None = None,
    symmetry: str | None = None,
    also: Sequence[str] = (),
    count: int = 128,
    seed: int = 0,
    device: str = "auto",
    read: ReadOptions | None = None,
) -> Scores:
    """Rerun TD-GAN's tables: train recipes x sizes x stage counts, and judge all with one judge.

    A stage count of "labels" uses the data's own. The budget is for each run.
    """
    folder = Path(out)
    require(recipes and sizes and stages, "--recipes, --sizes and --stages must not be empty.")
    for option, values, choices in (("--recipes", recipes, RECIPES), ("--sizes", sizes, SIZES)):
        for value in values:
            require_choice(option, value, choices)
    for given in stages:
        require(
            given == "labels" or str(given).isdecimal(),
            f"--stages takes numbers or labels, not {given}.",
        )
    report = folder / "report"
    with resumable_folder(folder, ComparisonManifest) as earlier:
        if (report / _TABLES).exists():
            require_free(report)
        if not earlier:
            load(data, sizes[0], read)  # Data that is refused leaves no folder behind.
            ComparisonManifest().write(folder)
        runs = {}
        for size, recipe in product(sizes, recipes):
            for spans in [None] if recipe == "tganv2" else stages:
                name = f"{recipe}-{size}px" + (f"-{spans}" if spans else "")
                runs[name] = train(
                    data,
                    folder / name,
                    recipe=recipe,
                    size=size,
                    stages=None if spans in (None, "labels") else int(str(spans)),
                    td_weight=1.0 if recipe == "mevgan" else None,
                    minutes=minutes,
                    steps=steps,
                    symmetry=symmetry,
                    seed=seed,
                    device=device,
                    read=read,
                )
        if is_written(report):  # Only the tables are missing.
            metrics: dict[str, Any] = json.loads((report / "metrics.json").read_bytes())
        else:
            metrics = evaluate(runs, data, report, count=count, also=also, device=device, read=read)
        with output_folder(report, replacing=()) as new:
            _write_tables(new / _TABLES, metrics)
    log.info("The tables are in %s", report / _TABLES)
    return Scores(metrics)


def _write_tables(path: Path, metrics: dict[str, Any]) -> None:
    rows = metrics.get("compared", {metrics["name"]: metrics})
    names = list(metrics["measures"])
    table = [[name, *(row["measures"][m]["value"] for m in names)] for name, row in rows.items()]
    table.append(["real data", *(metrics["measures"][m]["real"]["value"] for m in names)])
    write_table(path, ["run", *names], table)
