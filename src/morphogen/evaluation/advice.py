"""What would help a generator that falls short."""

from morphogen.evaluation.records import Training

# A run's reviews are noisy. It was improving if its last quarter beat all before by this factor.
_IMPROVED = 0.95
_LATE = 0.75

FOR_COPIES = (
    "Train on more specimens; more minutes make a generator copy more. "
    "By default, generate replaces a run's near-copies."
)
FOR_TOO_LITTLE = "Judge more specimens, both real and generated."
FOR_NO_STAGES = "Label the stages of more real specimens, or use spans of time with --stages."


def for_training(training: Training | None) -> str:
    """More minutes or more specimens, by how the run's own reviews went."""
    if training is None:
        return "Train the generator for longer if it was still improving, or on more specimens."
    if not training.finished:
        return "The run is not finished. Repeat its train command to resume it."
    improving = was_improving(training)
    if improving is None:
        return "Train on with a larger --minutes. If that does not help, it takes more specimens."
    if improving:
        return "The run was still improving. Repeat its train command with a larger --minutes."
    return "The run had levelled off, so more specimens should help more than more minutes."


def was_improving(training: Training) -> bool | None:
    """None if the run has too few reviews to tell."""
    reviews = [(point["step"], point["review"]) for point in training.curves if "review" in point]
    if not reviews:
        return None
    last_step = max(step for step, _ in reviews)
    early = [score for step, score in reviews if step <= _LATE * last_step]
    late = [score for step, score in reviews if step > _LATE * last_step]
    if not early or not late:
        return None
    return min(late) < _IMPROVED * min(early)
