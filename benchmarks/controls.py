"""Can the evaluation be fooled? Unseen real sequences, spoiled in known ways; and its speed."""

import os
import tempfile
from pathlib import Path

import numpy as np
from common import measured, parser, show
from scipy import ndimage
from spoilers import CHANGES_OF_IDENTITY, CONTROLS, ONE_SPECIMEN

import morphogen
from morphogen.data.splits import split_by_group
from morphogen.data.timelapse import evenly

FAULTS_IN_TIME = ("reversed", "shuffled", "frozen", "swapped")
FAULTS_IN_PICTURES = ("blurred", "noisy")
COPIES = ("training", "disguised")


def long_enough(dataset, most):
    usable = np.flatnonzero(dataset.lengths >= 9)
    return dataset.subset(usable[evenly(len(usable), min(most, len(usable)))])


def clips_of(dataset):
    return np.stack([sequence.frames[evenly(len(sequence), 10)] for sequence in dataset])


def spoiled_sets(real, unseen):
    clips = clips_of(unseen)
    sets = {name: spoil(clips, np.random.default_rng(0)) for name, spoil in CONTROLS.items()}
    known = clips_of(real)[: len(clips)]
    retimed = known[:, [0, 0, 1, 2, 3, 5, 6, 7, 9, 9]]
    turned = np.rot90(retimed[:, :, :, ::-1], 1, (2, 3))
    sets["training"] = known
    sets["disguised"] = ndimage.shift(turned, (0, 0, 4, -3, 0), order=0, mode="nearest")
    return sets


def controls(data, most, only):
    real, unseen = split_by_group(morphogen.load(data), folds=3)
    real = long_enough(real, 2 * most)
    sets = spoiled_sets(real, long_enough(unseen, most))
    chosen = {name: sets[name] for name in ("unspoiled", *(only or sets))}
    found = morphogen.evaluate(chosen, real)["compared"]
    plain = found["unspoiled"]
    print(f"{data.name}: {len(sets['unspoiled'])} unseen sequences against {len(real)}")
    print("  verdict on unseen:", [answer["word"] for answer in plain["verdict"]])
    for measure in ("frame_distance", "video_distance"):
        print(f"  unseen, {measure}:", plain["measures"][measure])
    show("  unseen, good answers", sum(a["rating"] == "good" for a in plain["verdict"]), low=5)
    show("  unseen, identity", plain["identity"])
    show("  unseen, variety", plain["variety"], low=0.85)
    chance = plain["measures"]["copies"]["real"]["value"]
    show("  unseen, copies", plain["copies"], high=chance + 0.05)
    for name, result in found.items():
        show_control(name, result, plain)


def show_control(name, result, plain):
    if name in FAULTS_IN_TIME:
        ratio = result["video_distance"] / plain["video_distance"]
        show(f"  {name}, times the video distance", ratio, low=2)
    if name in FAULTS_IN_PICTURES:
        ratio = result["frame_distance"] / plain["frame_distance"]
        show(f"  {name}, times the frame distance", ratio, low=1)
    if name in ONE_SPECIMEN:
        show(f"  {name}, variety", result["variety"], high=0.5)
        print(f"    in its looks alone: {result['measures']['variety_of_looks']['value']:.2f}")
    if name in CHANGES_OF_IDENTITY:
        show(f"  {name}, identity", result["identity"], high=0.9)
        print("   ", result["verdict"][4]["word"])
    if name in COPIES:
        show(f"  {name}, copies", result["copies"], low=0.95)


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
    arguments.add_argument("sets", nargs="*", default=["avocado", "yeast", "bacteria", "spots"])
    arguments.add_argument("--most", type=int, default=100, help="unseen sequences to spoil")
    arguments.add_argument("--only", nargs="+", help="these controls alone")
    arguments.add_argument("--time", type=Path, help="only time this run or generated folder")
    options = arguments.parse_args()
    for name in options.sets:
        if options.time:
            speed(options.time, options.data / name)
        else:
            controls(options.data / name, options.most, options.only)
