import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from morphogen.commands.evaluate import evaluate
from morphogen.commands.train import train
from morphogen.data.loading import Data
from morphogen.data.options import ReadOptions
from morphogen.data.tables import write_table
from morphogen.errors import require, require_choice
from morphogen.storage import PathLike, require_free, write_manifest
from morphogen.synthesis.settings import RECIPES, SIZES
from morphogen.training.folder import earlier_manifest

_KIND = "comparison"
log = logging.getLogger(__name__)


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
) -> dict[str, Any]:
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
    if not earlier_manifest(folder, _KIND):
        write_manifest(folder, _KIND, {})
    require_free(folder / "report")
    runs = {}
    for size in sizes:
        for recipe in recipes:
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
    metrics = evaluate(
        runs, data, folder / "report", count=count, also=also, device=device, read=read
    )
    rows = metrics.get("compared", {metrics["name"]: metrics})
    names = list(metrics["measures"])
    table = [[name, *(row["measures"][m]["value"] for m in names)] for name, row in rows.items()]
    table.append(["real data", *(metrics["measures"][m]["real"]["value"] for m in names)])
    write_table(folder / "report" / "tables.csv", ["run", *names], table)
    log.info("The tables are in %s", folder / "report" / "tables.csv")
    return metrics
