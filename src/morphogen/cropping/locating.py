"""Where each specimen is in any one frame, measured against the nearest key frame.

No frame depends on another, so frames can be done in parallel and errors do not add up.
"""

from functools import lru_cache

import numpy as np

from morphogen.cropping.drift import Reference, carried, detail
from morphogen.cropping.following import matched
from morphogen.cropping.images import grey, shrunk
from morphogen.cropping.plan import FieldPlan, Landmarks, in_source
from morphogen.data.timelapse import Array


class Locator:
    def __init__(self, plan: FieldPlan) -> None:
        self._plan = plan
        self._given = [(i, s.given) for i, s in enumerate(plan.specimens) if s.given is not None]
        self._followed = [i for i, s in enumerate(plan.specimens) if s.path is not None]
        self._paths = np.array([plan.specimens[i].path for i in self._followed])
        self._radii = np.array([plan.specimens[i].radius for i in self._followed])
        self._key_frame = lru_cache(3)(self._load_key_frame)

    def places(self, index: int, frame: Array) -> Array:
        """(specimens, 2) in source pixels, to two decimals; NaN where one is not to be cut."""
        places = np.full((len(self._plan.specimens), 2), np.nan)
        for number, given in self._given:
            places[number] = given[index]
        landmarks = self._plan.landmarks
        if landmarks and self._followed:
            places[self._followed] = in_source(self._measured(landmarks, index, frame), landmarks)
        return places.round(2)

    def _measured(self, landmarks: Landmarks, index: int, frame: Array) -> Array:
        shape = (frame.shape[0] // landmarks.factor, frame.shape[1] // landmarks.factor)
        position = float(np.interp(index, landmarks.indices, np.arange(len(landmarks.indices))))
        key = round(position)
        at_key = carried(self._paths[:, key], landmarks.motions[key], shape)
        if landmarks.indices[key] == index:
            return at_key

        key_image, reference = self._key_frame(landmarks, key)
        image = grey(shrunk(frame, landmarks.factor))
        match = reference.match(detail(image))
        shift = match.shift if match.convincing else np.zeros(2)
        steps = self._paths[:, int(np.ceil(position))] - self._paths[:, int(position)]
        places = at_key + shift + (position - key) * steps
        for moving in np.flatnonzero(self._radii):
            leeway = float(np.linalg.norm(steps[moving])) / 2
            guess = places[moving]
            found = matched(key_image, at_key[moving], image, guess, self._radii[moving], leeway)
            places[moving] = guess if found is None else found
        return np.asarray(places)

    def _load_key_frame(self, landmarks: Landmarks, key: int) -> tuple[Array, Reference]:
        image = grey(landmarks.image(key))
        return image, Reference(detail(image))
