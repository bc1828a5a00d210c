"""The main job through the command line, from a cold cache, scored by the outside judge."""

import os

import numpy as np
from common import SYMMETRY, add_budget, budget_of, judged, measured, parser, show

import morphogen

FD = {"avocado": 65, "yeast": 55, "zebrafish": 220, "bacteria": 55, "spots": 90}


def changing_colour(folder):
    """The share of colonies whose centre's share of red differs by 0.2 between frames 10 and 19."""
    centres = morphogen.load(folder, 64).array()[:, :, 29:35, 29:35].mean((2, 3))
    red, green, _ = np.moveaxis((centres - centres[:, :1])[:, [10, 19]], -1, 0)
    shares = red / (red + green)
    return np.mean(np.abs(shares[:, 0] - shares[:, 1]) > 0.2)


def show_fast(name, scores):
    show("fd", scores["fd"], high=FD[name])
    show("looks", scores["looks"], 0.9, 1.15)
    show("spread", scores["spread"], low=0.9)
    show("drift", scores["drift"], 0.8, 1.2)
    show("curve_mse", scores["curve_mse"], high=0.2 if name == "zebrafish" else 0.05)
    show("marks", scores["marks"], *((0.9, 1.15) if name == "spots" else ()))


def show_mevgan(scores):
    show("fd", scores["fd"])
    show("curve_mse", scores["curve_mse"], high=0.3)
    show("spread", scores["spread"], low=0.5)
    show("drift", scores["drift"], low=0.4)


if __name__ == "__main__":
    arguments = parser(__doc__ + " Other options go to `morphogen train`.")
    arguments.add_argument("set", choices=SYMMETRY)
    add_budget(arguments)
    arguments.add_argument("--size", type=int, default=64, help="the targets are for 64")
    arguments.add_argument("--network", help="also judge with this timm model")
    options, passed = arguments.parse_known_args()
    settings = [*budget_of(options), "--size", str(options.size), *passed]
    run = options.out / "-".join([options.set, *(part.strip("-") for part in settings)])
    os.environ["MORPHOGEN_CACHE"] = f"{run}-cache"
    settings += ["--symmetry", SYMMETRY[options.set]]
    took, memory = measured("train", options.data / options.set, "--out", run, *settings)
    measured("generate", run, "--out", f"{run}-new", "--count", 128)
    scores = judged(options, options.set, f"{run}-new", size=options.size)
    if options.network:
        second = judged(options, options.set, f"{run}-new", options.network, options.size)
        print(options.network, second)
    show("steps", morphogen.Run(run).manifest.steps)
    show("seconds", took, high=None if options.steps else 60 * options.minutes)
    show("memory, MB", memory, high=4000)
    if "mevgan" in passed:
        show_mevgan(scores)
    else:
        show_fast(options.set, scores)
    show("backward", scores["backward"], high=scores["backward_real"] + 0.01)
    # Empty positions on the plate are all alike.
    show("copies", scores["copies"], high=0.13 if options.set == "spots" else 0.02)
    if options.set == "bacteria":
        show("colonies that change colour", changing_colour(f"{run}-new"), high=0.03)
