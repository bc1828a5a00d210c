"""Simulated colonies with a known tempo, delay and fate."""

import numpy as np

from morphogen import TimeLapse

HOURS = np.linspace(0, 24, 13)


def colony(name, tempo=1, delay=0, stops=np.inf, dies=np.inf, hours=HOURS, place=0j, **fields):
    """A disc that widens, reddens and grows a dark core. Its name seeds its looks."""
    rng = np.random.default_rng(list(name.encode()))
    axis = np.linspace(-1, 1, 40)
    radii = np.abs(axis + 1j * axis[:, None] - place - complex(*rng.normal(0, 0.02, 2)))[..., None]
    agar = rng.normal(90, 4) + np.array([0, 10, 5])
    # Without blotches of their own, two such discs can pass for one recording given twice.
    blotches = np.random.default_rng([*name.encode(), 1]).normal(0, 5, (5, 5, 1))
    agar = agar + blotches.repeat(8, 0).repeat(8, 1)
    pace = tempo * rng.lognormal(0, 0.03)
    frames = []
    for hour in hours:
        age = max(0, pace * (min(hour, stops, dies) - delay)) / 24
        cover = np.clip((0.1 + 0.35 * age - radii) / 0.05, 0, 1)
        core = np.clip((0.3 * (age - 0.4) - radii) / 0.05, 0, 1)
        colour = np.array([130 + 60 * age, 180 - 50 * age, 120]) - 50 * core
        if hour >= dies:
            cover = np.clip((0.5 - radii) / 0.05, 0, 1)
            colour = rng.uniform(0, 60, radii.shape)
        frames.append(agar + cover * (colour - agar) + rng.normal(0, 1.5, (40, 40, 3)))
    return TimeLapse(name, np.clip(frames, 0, 255).astype(np.uint8), np.array(hours), **fields)


def dish(condition, count=6, **settings):
    """Colonies of one treatment."""
    conditions = {"treatment": condition, **settings.pop("conditions", {})}
    return [colony(f"{condition}{i}", conditions=conditions, **settings) for i in range(count)]
