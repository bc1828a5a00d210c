"""The main job through the command line, from a cold cache, scored by the outside judge."""

import os

from common import SYMMETRY, judged, measured, parser, show

import morphogen

# fd and curve_mse: what the main job must reach, and the goal beyond it.
TARGETS = {
    "avocado": ((175, 0.1), (90, 0.05)),
    "yeast": ((110, 0.15), (55, 0.05)),
    "zebrafish": ((None, None), (260, 0.2)),
}

if __name__ == "__main__":
    arguments = parser(__doc__ + " Other options go to `morphogen train`.")
    arguments.add_argument("set", choices=SYMMETRY)
    arguments.add_argument("--minutes", type=float, default=10)
    arguments.add_argument("--size", type=int, default=64, help="the targets are for 64")
    arguments.add_argument("--network", help="also judge with this timm model")
    options, passed = arguments.parse_known_args()
    run = options.out / "-".join(
        [options.set, f"{options.minutes:g}", f"{options.size}px", *(p.strip("-") for p in passed)]
    )
    os.environ["MORPHOGEN_CACHE"] = f"{run}-cache"
    settings = ["--minutes", options.minutes, "--symmetry", SYMMETRY[options.set], *passed]
    settings += ["--size", options.size]
    took, memory = measured("train", options.data / options.set, "--out", run, *settings)
    measured("generate", run, "--out", f"{run}-new", "--count", 128)
    scores = judged(options, options.set, f"{run}-new", size=options.size)
    if options.network:
        second = judged(options, options.set, f"{run}-new", options.network, options.size)
        print(options.network, second)
    show("steps", morphogen.Run(run).manifest["steps"])
    show("seconds", took, high=60 * options.minutes)
    show("memory, MB", memory, high=4000)
    print("backward_real:", scores["backward_real"])
    if "mevgan" in passed:
        show("fd", scores["fd"])
        show("curve_mse", scores["curve_mse"], high=0.3)
        show("spread", scores["spread"], low=0.5)
        show("drift", scores["drift"], low=0.4)
    else:
        for level, (fd, curve), spread in zip(
            ("", "goal: "), TARGETS[options.set], (0.85, 0.9), strict=True
        ):
            show(f"{level}fd", scores["fd"], high=fd)
            show(f"{level}curve_mse", scores["curve_mse"], high=curve)
            show(f"{level}spread", scores["spread"], low=spread)
        show("drift", scores["drift"], 0.6, 1.2)
    show("backward", scores["backward"], high=scores["backward_real"] + 0.01)
    show("copies", scores["copies"], high=0.02)
