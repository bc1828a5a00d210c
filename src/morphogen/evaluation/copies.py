"""Which generated sequences reproduce a real one."""

from dataclasses import replace

from morphogen.data.timelapse import Dataset
from morphogen.evaluation import resampling
from morphogen.evaluation.features import Clips, Features
from morphogen.evaluation.records import Judgement, Result
from morphogen.synthesis.copy_check import CopyCheck, queries
from morphogen.synthesis.provenance import seen

# Long recordings are thinned to about this many frames in all, which bounds the search's time.
_FINGERPRINTED_FRAMES = 30_000
_FEWEST_FRAMES_KEPT = 64  # Of each sequence.


def find_copies(judgement: Judgement) -> None:
    """Add `copies` to the judgement, and each sequence's nearest real one."""
    check = _check_of(judgement.whole_real)
    if not check.threshold:
        judgement.missing["copies"] = "It takes 3 different real specimens to set the threshold."
        return
    judgement.baseline["copies"] = resampling.share((check.usual < check.threshold).numpy())
    for result in judgement.results:
        _search(result, check, judgement.whole_real)


def _check_of(real: Dataset) -> CopyCheck:
    def build() -> Features:
        frames = max(_FEWEST_FRAMES_KEPT, _FINGERPRINTED_FRAMES // len(real))
        return CopyCheck.of(real, frames, shifts=True).to_tensors()

    stored = Clips(real, 0).cached("copies v1", build)
    return replace(CopyCheck.from_tensors(stored), shifts=True)


def _search(result: Result, check: CopyCheck, real: Dataset) -> None:
    candidate = result.candidate
    thumbnails = queries(result.clips.dataset)
    distances, nearest = check.distances(thumbnails).min(1)
    copied = (distances < check.threshold).numpy()
    if candidate.training:
        # A run can only copy what it saw, and it may have seen more than the real data given.
        trained_on = seen(real, (candidate.dataset.origin or {})["trained_on"])
        copied &= trained_on[nearest.numpy()]
        copied |= candidate.training.copies.is_copy(thumbnails).numpy()
    result.generated["copies"] = resampling.share(copied)
    result.per_sequence["is_copy"] = copied.tolist()
    result.per_sequence["nearest_real"] = nearest.tolist()
    result.per_sequence["nearest_distance"] = (distances / check.threshold).tolist()
