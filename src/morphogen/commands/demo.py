import logging
import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from PIL import Image

from morphogen.clock import command_start
from morphogen.commands.evaluate import evaluate
from morphogen.commands.generate import generate
from morphogen.commands.train import train
from morphogen.data.simulator import simulate
from morphogen.data.tables import write_table
from morphogen.storage import Manifest, PathLike, is_written, output_folder, resumable_folder

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class DemoManifest(Manifest):
    kind = "demo"


def demo(out: PathLike | None = None, *, minutes: float = 3, device: str = "auto") -> Path:
    """Simulate embryos, train, generate and evaluate.

    Args:
        out: A new folder, or that of an earlier demo, which then goes on where it stopped.
        minutes: The training budget.

    Returns:
        The report's path.
    """
    started = command_start()
    names = (Path("morphogen-demo" if n == 1 else f"morphogen-demo-{n}") for n in count(1))
    folder = Path(out) if out else next(path for path in names if not path.exists())
    data = folder / "simulated"
    run = folder / "run"
    generated = folder / "generated"
    report = folder / "report"
    with resumable_folder(folder, DemoManifest) as earlier:
        if not earlier:
            DemoManifest().write(folder)
        log.info("The demo's embryos are simulated. They show the steps, and not the quality.")
        if not is_written(data):
            write_simulated(data)
        train(data, run, minutes=minutes, symmetry="all", device=device)
        if not is_written(generated):
            generate(run, generated, device=device)
        if not is_written(report):
            evaluate(run, data, report, count=64, device=device)
    page = report / "report.html"
    log.info("The demo took %.0f s. Its report is %s", time.monotonic() - started, page)
    return page


def write_simulated(folder: Path, sequences: int = 96, frames: int = 16) -> None:
    """Simulated embryos in the plain form: frames.csv, sequences.csv and PNG files."""
    embryos = simulate(sequences, frames)
    rows = []
    with output_folder(folder) as partial:
        for embryo in embryos:
            (partial / embryo.name).mkdir()
            for index, frame in enumerate(embryo.frames):
                file = f"{embryo.name}/{index:02d}.png"
                Image.fromarray(frame[..., 0]).save(partial / file)
                rows.append((file, embryo.name, float(embryo.times[index]), embryo.stages[index]))
        write_table(partial / "frames.csv", ["file", "sequence", "hours", "stage"], rows)
        described = [(embryo.name, embryo.group, embryo.grades["grade"]) for embryo in embryos]
        write_table(partial / "sequences.csv", ["sequence", "group", "grade"], described)
