"""`prepare` side by side with the first release, and its memory on a long stack."""

import io
import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from common import measured, parser, show

RELEASE = "2e7f1ce"
REPOSITORY = Path(__file__).parents[1]
SETS = ["avocado", "bacteria", "mouse", "nantes", "spots", "yeast", "zebrafish", "fields/plate"]


def extract_release(folder):
    archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=REPOSITORY)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder / "src"


def prepared_by(code, source, out, *options):
    """Seconds and peak memory in MB."""
    os.environ["PYTHONPATH"] = str(code)
    shutil.rmtree(out, ignore_errors=True)
    return measured("prepare", source, "--out", out, *options)


def write_stack(path, frames, side):
    """Simulated: noise in 12 bits."""
    rng = np.random.default_rng(0)
    some = rng.integers(4096, size=(10, side, side), dtype=np.uint16)
    pages = (some[index % len(some)] for index in range(frames))
    tifffile.imwrite(path, pages, shape=(frames, side, side), dtype=np.uint16)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="*", default=SETS)
    arguments.add_argument("--repeats", type=int, default=2)
    arguments.add_argument("--stack-frames", type=int, default=6000)
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        versions = (extract_release(root / "release"), REPOSITORY / "src")
        os.environ["PYTHONPYCACHEPREFIX"] = str(root / "bytecode")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        for code in versions:  # Once unmeasured, so that both start from bytecode, as installed.
            prepared_by(code, options.data / "yeast", root / "out")
        for name in options.sets:
            rounds = [
                [prepared_by(code, options.data / name, root / "out")[0] for code in versions]
                for _ in range(options.repeats)
            ]
            then, now = np.min(rounds, 0)
            show(f"{name}: {now:.2f} s against {then:.2f} s; ratio", now / then, high=1)
        if options.stack_frames:
            stack = root / "stack.tif"
            write_stack(stack, options.stack_frames, 256)
            then, now = (prepared_by(v, stack, root / "out", "--size", 256) for v in versions)
            show(f"stack: {now[0]:.1f} s against {then[0]:.1f} s; ratio", now[0] / then[0], high=1)
            show(f"  memory, against {then[1]:.0f} MB", now[1], high=500)
