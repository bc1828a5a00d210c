"""Preparing 500 px JPEGs at 64 px: speed against plain Pillow, memory, growth and reopening."""

import os
import shutil
import tempfile
from pathlib import Path

from common import measured, parser, seconds, show
from PIL import Image

import morphogen

LENGTH = 300


def make_source(folder, originals, frames):
    """Hard links to the Nantes sample's frames, so that the disk holds each once."""
    for index in range(frames):
        sequence = folder / f"embryo{index // LENGTH}"
        sequence.mkdir(parents=True, exist_ok=True)
        os.link(originals[index % len(originals)], sequence / f"t{index % LENGTH}.jpg")


def plain_loop(files):
    for file in files:
        with Image.open(file) as image:
            image.resize((64, 64), Image.BICUBIC)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--frames", type=int, nargs="+", default=[30_000, 300_000])
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        originals = [
            Path(shutil.copy(file, root)) for file in (options.data / "nantes").rglob("*.jpeg")
        ]
        plain = seconds(lambda: plain_loop(originals * 3)) / len(originals) / 3
        show("plain loop, frames/s", 1 / plain)
        for frames in options.frames:
            source, prepared = root / f"source{frames}", root / f"prepared{frames}"
            make_source(source, originals, frames)
            took, memory = measured("prepare", source, "--out", prepared)
            show(f"{frames:,} frames in {took:.1f} s; times as fast", plain * frames / took, low=4)
            show("  memory, MB", memory, high=1000)
            os.sync()  # Or the disk would still be busy with the new cache.
            load = morphogen.load
            show("  reopening, s", seconds(lambda load=load, p=prepared: load(p)), high=1)
