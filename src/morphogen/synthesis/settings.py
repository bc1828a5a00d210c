"""What a run is trained with, and what can be asked of it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from morphogen.data.options import MAX_STAGES
from morphogen.errors import require, require_choice, require_range

RECIPES = ("fast", "tdgan", "tganv2", "mevgan")
SYMMETRIES = ("none", "mirror", "all")
SIZES = (64, 128, 256)
MAX_GENERATED_FRAMES = 5000
MAX_SEED = 2**32 - 1

# Settings that only some recipes have.
_RECIPES_WITH = {
    "td_weight": ("fast", "tdgan", "mevgan"),
    "td_form": ("tdgan", "mevgan"),
    "frames": ("tdgan", "tganv2", "mevgan"),
    "clips": ("mevgan",),
    "widths": ("fast", "mevgan"),
    "progan": ("mevgan",),
}
_CHOICES: dict[str, tuple[object, ...]] = {
    "recipe": RECIPES,
    "size": SIZES,
    "symmetry": SYMMETRIES,
    "td_form": ("sum", "stages", "product"),
    "clips": ("whole", "short"),
    "widths": ("narrow", "wide"),
}


def option(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Settings:
    """Everything that must stay the same when a run resumes. None is "not that recipe's"."""

    recipe: str = "fast"
    size: int = 64
    stages: int | None = None
    symmetry: str = "none"
    seed: int = 0
    batch: int = 8
    td_weight: float = 0.0
    td_form: str = "sum"
    frames: int = 20
    clips: str = "whole"
    widths: str = "narrow"
    progan: str | None = None  # A hash of the reused ProGAN's weights.


def check_given(given: dict[str, Any], recipe: str) -> None:
    for name, value in given.items():
        if name in _CHOICES:
            require_choice(option(name), value, _CHOICES[name])
    for name, value in given.items():
        owners = _RECIPES_WITH.get(name, RECIPES)
        harmless = name == "td_weight" and value == 0
        require(
            recipe in owners or harmless, f"{option(name)} is for --recipe {' or '.join(owners)}."
        )
    require_range("--stages", given.get("stages"), 2, MAX_STAGES)
    require_range("--seed", given.get("seed"), 0, MAX_SEED)
    require_range("--batch", given.get("batch"), 2, 1024)
    require_range("--td-weight", given.get("td_weight"), 0, 1000)
    require_range("--frames", given.get("frames"), 3, 200)


@dataclass(frozen=True)
class Steering:
    """What the generated specimens should do. docs/steering.md explains each."""

    timeline: Sequence[str | int] = ()
    hours: Sequence[float] = ()
    grade: str | int | None = None
    pace: float = 1.0
    arrest: str | int | None = None
    balance: bool = False

    def __post_init__(self) -> None:
        require_range("--pace", self.pace, 0.05, 20)
        require(
            not (self.timeline and (self.pace != 1 or self.arrest is not None or self.balance)),
            "--timeline fixes every stage, so it cannot go with --pace, --arrest or --balance.",
        )
        hours = list(self.hours)
        require(
            hours == sorted(set(hours)) and all(abs(hour) < 1e9 for hour in hours),
            "--hours must be rising numbers.",
        )

    def asked(self) -> dict[str, Any]:
        usual = asdict(Steering())
        return {n: v for n, v in asdict(self).items() if v != usual[n] and v != []}
