"""Four questions, answered in plain words from the measures."""

from dataclasses import dataclass

from morphogen.evaluation.judging import Judgement, Result


@dataclass(frozen=True)
class Answer:
    question: str
    rating: str  # good, mixed, bad or unknown
    word: str
    reason: str


def verdict(judgement: Judgement, result: Result) -> list[Answer]:
    ours = {name: estimate.value for name, estimate in result.generated.items()}
    real = {name: estimate.value for name, estimate in judgement.baseline.items()}
    questions = [
        ("Realistic?", "frame_distance", _realistic),
        ("In the right order?", "stage_mse", _ordered),
        ("Varied?", "variety", _varied),
        ("Copied?", "copies", _copied),
    ]
    return [
        Answer(question, *answer(ours, real, len(judgement.stage_names)))
        if measure in ours
        else Answer(question, "unknown", "Cannot tell", judgement.missing[measure])
        for question, measure, answer in questions
    ]


Values = dict[str, float]


def _times_real(ours: Values, real: Values, name: str) -> float:
    return ours[name] / max(real[name], 1e-9)


def _realistic(ours: Values, real: Values, _: int) -> tuple[str, str, str]:
    ratio = _times_real(ours, real, "frame_distance")
    reason = f"The frames lie {ratio:.1f} times as far from real ones as other real ones do."
    if ratio <= 1.5:
        return "good", "Yes", reason
    return (
        ("mixed", "Close, but they can be told apart", reason)
        if ratio <= 4
        else ("bad", "No", reason)
    )


def _ordered(ours: Values, real: Values, stages: int) -> tuple[str, str, str]:
    extra_falls = ours["backward"] - real["backward"]
    # The gap beyond what real data shows, as a share of the whole development.
    gap = max(0, ours["stage_mse"] - real["stage_mse"]) ** 0.5 / (stages - 1)
    course = _times_real(ours, real, "video_distance")
    reason = (
        f"Stages fall back on {ours['backward']:.0%} of steps (real: {real['backward']:.0%}), and "
        f"the mean stage is off by {ours['stage_mse'] ** 0.5:.2f} (real: "
        f"{real['stage_mse'] ** 0.5:.2f}). Whole sequences, with how well a specimen keeps its "
        f"identity, lie {course:.1f} times as far from real ones as real ones do."
    )
    if extra_falls > 0.1 or gap > 0.2:
        return "bad", "No", reason
    if ours["change"] < 0.3:
        return "bad", "No, they barely change", reason
    if extra_falls > 0.03 or gap > 0.1:
        return "mixed", "Mostly", reason
    if course > 2:
        return "mixed", "The stages are, but the sequences as a whole differ from real ones", reason
    return "good", "Yes", reason


def _varied(ours: Values, real: Values, _: int) -> tuple[str, str, str]:
    reason = (
        f"The sequences differ from each other {ours['variety']:.0%} as much as real ones do, and "
        f"cover {ours['recall']:.0%} of the real frames (other real ones: {real['recall']:.0%})."
    )
    if ours["variety"] < 0.5:
        return "bad", "No, they have collapsed to a few looks", reason
    if ours["variety"] < 0.85:
        return "mixed", "Less than real ones", reason
    if ours["recall"] < 0.5 * real["recall"]:
        return "mixed", "Yes, but not in the ways that real ones are", reason
    return "good", "Yes", reason


def _copied(ours: Values, real: Values, _: int) -> tuple[str, str, str]:
    reason = (
        f"{ours['copies']:.0%} reproduce a real sequence, as it is or mirrored, turned, shifted "
        f"or retimed. Among real specimens, {real['copies']:.0%} come as close to another."
    )
    if ours["copies"] <= 0.05:  # Unseen real specimens can be this alike.
        return "good", "No more than chance gives" if ours["copies"] else "No", reason
    return ("mixed", "Some", reason) if ours["copies"] <= 0.2 else ("bad", "Yes", reason)
