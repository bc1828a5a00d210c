import logging
import time
from itertools import count
from pathlib import Path

from PIL import Image

from morphogen.clock import command_start
from morphogen.commands.evaluate import evaluate
from morphogen.commands.generate import generate
from morphogen.commands.train import train
from morphogen.data.simulator import simulate
from morphogen.data.tables import write_table
from morphogen.storage import PathLike, atomic_folder, write_manifest
from morphogen.training.folder import earlier_manifest

_KIND = "demo"
log = logging.getLogger(__name__)


def demo(out: PathLike | None = None, *, minutes: float = 3, device: str = "auto") -> Path:
    """Simulate embryos, train, generate and evaluate. Returns the report's path.

    `minutes` is the training budget. Given the same `out` again, it goes on where it stopped.
    """
    started = command_start()
    names = (Path("morphogen-demo" if n == 1 else f"morphogen-demo-{n}") for n in count(1))
    folder = Path(out) if out else next(path for path in names if not path.exists())
    if not earlier_manifest(folder, _KIND):
        write_manifest(folder, _KIND, {})
    data, run, new, report = (folder / name for name in ("simulated", "run", "generated", "report"))
    log.info("The demo's embryos are simulated. They show the steps, and not the quality.")
    if not data.exists():
        write_simulated(data)
    train(data, run, minutes=minutes, symmetry="all", device=device)
    if not new.exists():
        generate(run, new, device=device)
    if not report.exists():
        evaluate(run, data, report, count=64, device=device)
    log.info(
        "The demo took %.0f s. Its report is %s", time.monotonic() - started, report / "report.html"
    )
    return report / "report.html"


def write_simulated(folder: Path, sequences: int = 96, frames: int = 16) -> None:
    """Simulated embryos in the plain form: frames.csv, sequences.csv and PNG files."""
    embryos, rows = simulate(sequences, frames), []
    with atomic_folder(folder) as partial:
        for embryo in embryos:
            (partial / embryo.name).mkdir()
            for index, frame in enumerate(embryo.frames):
                file = f"{embryo.name}/{index:02d}.png"
                Image.fromarray(frame[..., 0]).save(partial / file)
                rows.append((file, embryo.name, float(embryo.times[index]), embryo.stages[index]))
        write_table(partial / "frames.csv", ["file", "sequence", "hours", "stage"], rows)
        described = [(embryo.name, embryo.group, embryo.grades["grade"]) for embryo in embryos]
        write_table(partial / "sequences.csv", ["sequence", "group", "grade"], described)
