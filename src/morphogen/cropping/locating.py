"""Where each specimen is in any one frame, measured against the nearest key frame.

No frame depends on another, so frames can be done in parallel and errors do not add up.
"""

from functools import cached_property, lru_cache

import numpy as np

from morphogen.cropping.correlation import (
    Reference,
    centred,
    evened,
    fine_detail,
    highest,
    standardised,
    without,
)
from morphogen.cropping.following import matched
from morphogen.cropping.images import grey, halved, shrunk
from morphogen.cropping.motions import carried
from morphogen.cropping.plan import FieldPlan, Landmarks, in_source
from morphogen.data.timelapse import Array

# Half the size takes a quarter of the time. It serves if it leaves this side,
_AMPLE_SIDE = 240
_AMPLE_MATCH = 20  # and the correlation is this many standard deviations high.


class _KeyFrame:
    def __init__(self, image: Array, movers: Array, radii: Array) -> None:
        self.image = image
        self._movers = movers
        self._radii = radii

    def _reference(self, image: Array, zoom: int) -> Reference:
        detail = without(fine_detail(image), self._movers / zoom, self._radii / zoom)
        return Reference(evened(detail))

    @cached_property
    def _whole(self) -> Reference:
        return self._reference(self.image, 1)

    @cached_property
    def _half(self) -> Reference:
        return self._reference(halved(self.image), 2)

    def shift_of(self, image: Array) -> Array:
        """How far the field has moved from here to a grey image; 0 if nothing tells."""
        if max(image.shape) >= 2 * _AMPLE_SIDE:
            correlation = standardised(self._half.correlation(fine_detail(halved(image))))
            if correlation.max() > _AMPLE_MATCH:
                return 2 * centred(correlation, highest(correlation).shift)
        correlation = self._whole.correlation(fine_detail(image))
        match = highest(correlation)
        return centred(correlation, match.shift) if match.convincing else np.zeros(2)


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

        key_frame = self._key_frame(landmarks, key)
        image = grey(shrunk(frame, landmarks.factor))
        steps = self._paths[:, int(np.ceil(position))] - self._paths[:, int(position)]
        places = at_key + key_frame.shift_of(image) + (position - key) * steps
        for mover in np.flatnonzero(self._radii):
            leeway = float(np.linalg.norm(steps[mover])) / 2
            radius = self._radii[mover]
            found = matched(key_frame.image, at_key[mover], image, places[mover], radius, leeway)
            if found is not None:
                places[mover] = found
        return np.asarray(places)

    def _load_key_frame(self, landmarks: Landmarks, key: int) -> _KeyFrame:
        image = grey(landmarks.image(key))
        # Where all move, nothing else may be left to measure by.
        hidden = (self._radii > 0) & ~self._radii.all()
        movers = carried(self._paths[hidden, key], landmarks.motions[key], image.shape)
        return _KeyFrame(image, movers, self._radii[hidden])
