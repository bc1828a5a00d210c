"""The recipe's own settings. They are saved with a run, which keeps them when it resumes."""

from dataclasses import dataclass, field

# From the 4 px seed upwards. A run takes as many as its size needs.
WIDTHS = {"narrow": (64, 128, 64, 32, 16, 16, 8), "wide": (128, 256, 128, 64, 32, 32, 16)}


@dataclass(frozen=True)
class LossWeights:
    """Each is relative to one discriminator head's loss."""

    likeness_at_start: float = 15.0
    # It never fades away: it is what holds the generator to its sketch.
    likeness_at_end: float = 4.5
    contrast: float = 10.0
    texture: float = 2.0
    forecast: float = 3.0
    out_of_range: float = 10.0


@dataclass(frozen=True)
class FastSettings:
    layout_length: int = 32
    look_length: int = 24
    sketch_noise: float = 0.5  # In deviations of the layout's weakest component.
    referring_share: float = 0.45  # Of a batch's clips. The others are of new specimens.
    gap_share: float = 0.35  # Of those. The others continue a sequence.
    detail_noise: float = 0.5  # On what the head on fine detail sees, relative to usual detail.
    # The second real specimen's share in a new one. Near 0, it would only replay the first.
    blend: tuple[float, float] = (0.3, 0.5)
    rate: float = 1.5e-3
    average_decay: float = 0.995
    weights: LossWeights = field(default_factory=LossWeights)
