"""Can the evaluation be fooled? Unseen real sequences, spoiled in known ways; and its speed."""

import os
import tempfile
from pathlib import Path

import numpy as np
from common import measured, parser, show
from scipy import ndimage
from spoilers import CONTROLS

import morphogen
from morphogen.data.splits import split_by_group
from morphogen.data.timelapse import evenly


def clips_of(dataset, most):
    usable = [s.frames[evenly(len(s), 10)] for s in dataset if len(s) >= 9]
    return np.stack([usable[i] for i in evenly(len(usable), min(most, len(usable)))])


def controls(data):
    real, unseen = split_by_group(morphogen.load(data), folds=3)
    clips, rng = clips_of(unseen, 100), np.random.default_rng(0)
    sets = {name: spoil(clips, rng) for name, spoil in CONTROLS.items()}
    sets["training"] = known = clips_of(real, 100)
    retimed = np.rot90(known[:, [0, 0, 1, 2, 3, 5, 6, 7, 9, 9], :, ::-1], 1, (2, 3))
    sets["disguised"] = ndimage.shift(retimed, (0, 0, 4, -3, 0), order=0, mode="nearest")
    found = morphogen.evaluate(sets, real)["compared"]
    plain = found["unspoiled"]
    print(
        data.name, {name: plain["measures"][name] for name in ("frame_distance", "video_distance")}
    )
    for name in ("reversed", "shuffled", "frozen", "swapped"):
        show(
            f"  {name}, times the video distance",
            found[name]["video_distance"] / plain["video_distance"],
            low=2,
        )
    for name in ("blurred", "noisy"):
        show(
            f"  {name}, times the frame distance",
            found[name]["frame_distance"] / plain["frame_distance"],
            low=1,
        )
    show("  repeated, variety", found["repeated"]["variety"], high=0.5)
    for name in ("training", "disguised"):
        show(f"  {name}, copies", found[name]["copies"], low=0.95)
    show("  unseen, copies", plain["copies"], high=0.05)
    print("  verdict on unseen:", [answer["word"] for answer in plain["verdict"]])


def speed(generated, data):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MORPHOGEN_CACHE"] = scratch
        first, second = (
            measured("evaluate", generated, "--real", data, "--out", Path(scratch, name))[0]
            for name in "ab"
        )
    show("first evaluation, s", first, high=90)
    show("second evaluation, s", second, high=45)
    show("second over first", second / first, high=0.5)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("sets", nargs="*", default=["avocado", "yeast"])
    arguments.add_argument("--time", type=Path, help="only time this run or generated folder")
    options = arguments.parse_args()
    for name in options.sets:
        speed(options.time, options.data / name) if options.time else controls(options.data / name)
