"""`morphogen crop` on the public fields: what it finds, how steady it is, and how fast.

Parts: found, steady, plate, long, chain. `steady` needs pystackreg. `long` writes 17 GB for a
while, and `--frames` shortens it.
"""

import csv
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from common import measured, parser, seconds, show
from PIL import Image
from scipy import ndimage

import morphogen
from morphogen.cropping.boxes import named_by
from morphogen.data.recordings import open_recordings

KINDS = ("zebrafish", "plate", "yeast")
DECODE = """
import sys
from morphogen.data.recordings import open_recordings
for frame in open_recordings(sys.argv[1])[0].frames():
    pass
"""


def found(options, scratch):
    for kind in KINDS:
        fields = options.data / "fields" / kind
        recordings = list(open_recordings(fields))
        crops = morphogen.crop(fields, scratch / kind, size=32).crops
        with (options.data / "fields" / f"{kind}-specimens.csv").open() as file:
            listed = list(csv.DictReader(file))
        near = np.zeros((len(listed), len(crops)), bool)
        for row, specimen in enumerate(listed):
            (index,) = named_by(specimen["field"], recordings) if len(recordings) > 1 else [0]
            centre = float(specimen["x"]), float(specimen["y"])
            for column, crop in enumerate(crops):
                close = np.hypot(*(crop.centres[-1] - centre)) < float(specimen["width"]) / 3
                near[row, column] = close and crop.field == recordings[index].name
        print(f"{kind}: {near.any(1).sum()} of {len(listed)} found in {len(crops)} crops")
        show(f"{kind}, % found", 100 * near.any(1).mean(), low=97)
        false = 100 * (1 - near.any(1).sum() / len(crops))  # A second crop of a specimen is false.
        show(f"{kind}, % of crops not listed", false, high=None if kind == "yeast" else 3)


def drifted(frames, seed):
    """A creep and two jumps, which reach a tenth of the field. The border is repeated."""
    rng = np.random.default_rng(seed)
    steps = rng.normal(0, 0.05, (len(frames), 2))
    steps[rng.choice(np.arange(1, len(frames)), 2, replace=False)] += rng.normal(0, 1, (2, 2))
    shifts = steps.cumsum(0) - steps[0]
    shifts *= 0.1 * np.array(frames.shape[2:0:-1]) / np.abs(shifts).max(0)
    moved = np.empty_like(frames)
    for index, channel in np.ndindex(len(frames), frames.shape[-1]):
        plane = frames[index, ..., channel]
        moved[index, ..., channel] = ndimage.shift(plane, shifts[index, ::-1], None, 1, "nearest")
    return moved, shifts


def unsteadiness(errors):
    """Distances (frames, ...) from where each thing lies on the whole."""
    return np.linalg.norm(errors - np.median(errors, 0), axis=-1)


def steady(options, scratch):
    """Both run on the frames with and without known drift. The difference should be that drift."""
    from pystackreg import StackReg

    def theirs(frames):
        registration = StackReg(StackReg.TRANSLATION)
        return registration.register_stack(frames.mean(-1), reference="previous")[:, :2, 2]

    for kind in options.kinds:
        recording = open_recordings(options.data / "fields" / kind)[0]
        chosen = np.linspace(0, len(recording) - 1, min(len(recording), options.spread)).round()
        frames = np.stack(list(recording.frames(chosen.astype(int).tolist())))
        moved, shifts = drifted(frames, options.seed)

        plain = morphogen.crop([frames], scratch / f"{kind}-plain")
        began = time.process_time()
        crops = morphogen.crop([moved], scratch / f"{kind}-moved").crops
        own_seconds = time.process_time() - began
        before = np.stack([crop.centres for crop in plain.crops], 1)
        after = np.stack([crop.centres for crop in crops], 1) - shifts[:, None]
        distances = np.linalg.norm(after[-1][:, None] - before[-1], axis=2)
        same = distances.min(1) < plain.width / 4
        own = unsteadiness(after[:, same] - before[:, distances.argmin(1)[same]])

        began = time.process_time()
        their_shifts = theirs(moved)
        their_seconds = time.process_time() - began
        their = unsteadiness(their_shifts - theirs(frames) - shifts)
        print(f"{kind}: {same.sum()} of {len(plain.crops)} crops found again")
        show(f"{kind}, pystackreg's largest error in px", their.max())
        show(f"{kind}, largest error in px", own.max(), high=min(1, their.max()))
        show(f"{kind}, pystackreg's mean error in px", their.mean())
        show(f"{kind}, mean error in px", own.mean(), high=their.mean())
        show(f"{kind}, CPU seconds of pystackreg's registration", their_seconds)
        show(f"{kind}, CPU seconds of all of crop", own_seconds)
        drift_seconds = seconds_of_drift(moved)
        show(f"{kind}, times as fast at registration", their_seconds / drift_seconds, low=2)


def seconds_of_drift(frames):
    from morphogen.cropping.keys import reduction, take_keys

    recording = open_recordings([frames])[0]
    began = time.process_time()
    assert len(take_keys(recording, len(frames), reduction(recording)).motions) == len(frames)
    return time.process_time() - began


def plate(options, scratch):
    took, memory = measured("crop", options.data / "fields/plate", "--out", scratch / "command")
    show("plate, seconds by the command line", took, high=20)
    show("plate, MB", memory)
    took = seconds(lambda: morphogen.crop(options.data / "fields/plate", scratch / "api"))
    show("plate, seconds by the API", took, high=20)


def long(options, scratch):
    """The zebrafish frames, each linked many times, stand in for a denser recording."""
    files = sorted((options.data / "fields/zebrafish").iterdir())
    copies = [Path(shutil.copy(file, scratch)) for file in files]
    for count in options.frames:
        folder = scratch / f"field{count}"
        folder.mkdir()
        for index in range(count):
            os.link(copies[index * len(files) // count], folder / f"well_t{index:05d}.jpg")
        decoding, _ = measured("-c", DECODE, folder, module=None)
        took, memory = measured("crop", folder, "--out", scratch / "out")
        shutil.rmtree(scratch / "out")
        pillow = seconds(lambda: [Image.open(file).load() and None for file in copies])
        show(f"{count} frames, seconds to decode on all cores", decoding)
        show(f"{count} frames, seconds to decode with Pillow on one", pillow * count / len(files))
        show(f"{count} frames, seconds to crop", took)
        show(f"{count} frames, times the decoding on all cores", took / decoding, high=2)
        show(f"{count} frames, MB", memory, high=1000)


def chain(options, scratch):
    steps = [
        ("crop", options.data / "fields/plate", "--out", scratch / "spots"),
        ("train", scratch / "spots", "--out", scratch / "run", "--steps", options.steps),
        ("generate", scratch / "run", "--out", scratch / "made", "--count", 8),
    ]
    for step in steps:
        show(f"{step[0]}, seconds", measured(*step)[0])
    show("sequences generated", len(morphogen.load(scratch / "made")), low=8)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (found, steady, plate, long, chain)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    arguments.add_argument("--kinds", nargs="+", default=KINDS, help="for steady")
    arguments.add_argument("--spread", type=int, default=14, help="frames, for steady")
    arguments.add_argument("--seed", type=int, default=1, help="of the drift, for steady")
    arguments.add_argument("--frames", nargs="+", type=int, default=[720, 7200], help="for long")
    arguments.add_argument("--steps", type=int, default=5, help="for chain")
    given = arguments.parse_args()
    for name in given.parts:
        with tempfile.TemporaryDirectory() as temporary:
            parts[name](given, Path(temporary))
