"""MeVGAN's claim of lower training memory than TGANv2: each one's peak, through all its phases."""

import tempfile

from common import measured, parser, show

RECIPES = {
    "tganv2": ["--recipe", "tganv2", "--steps", 2],
    "mevgan, published widths": ["--recipe", "mevgan", "--widths", "wide", "--steps", 8],
    "mevgan, narrow": ["--recipe", "mevgan", "--widths", "narrow", "--steps", 8],
}

if __name__ == "__main__":
    options = parser(__doc__).parse_args()
    for size in (64, 128):
        for name, settings in RECIPES.items():
            with tempfile.TemporaryDirectory() as run:
                _, peak = measured(
                    "train", options.data / "zebrafish", "--out", run, "--size", size, *settings
                )
            show(f"{size} px, {name}, MB", peak)
