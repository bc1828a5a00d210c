"""Five questions, answered in plain words from the measures. The limits are our own choice."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from morphogen.evaluation import advice
from morphogen.evaluation.records import Judgement, Result

Rating = Literal["good", "mixed", "bad", "unknown"]


@dataclass(frozen=True)
class Limits:
    """Where a measure stops being good, and where it becomes bad."""

    good: float
    bad: float


_TIMES_REAL_DISTANCE = Limits(1.5, 4)
_EXTRA_FALLS = Limits(0.03, 0.1)  # Share of steps.
_STAGE_GAP = Limits(0.1, 0.2)  # Share of the whole development.
_TIMES_REAL_VIDEO_DISTANCE = 2
_LEAST_CHANGE = 0.3
_IDENTITY = Limits(0.9, 0.6)
_VARIETY = Limits(0.85, 0.5)
_LEAST_SHARE_OF_REAL_RECALL = 0.5
_COPIES = Limits(0.05, 0.2)  # Beyond chance. Unseen real specimens can be as alike as the first.
# Empty positions are all alike, so chance gives copies. A higher real share means duplicates.
_MOST_COPIES_BY_CHANCE = 0.1
# A trait counts as lost if its whole interval is under this. Five are tested, so 1 would fault
# real data too often.
_SURELY_SHORT = 0.97
_DOUBTFUL = 0.75  # A trait this low gets no Yes, even where chance could explain it.


@dataclass(frozen=True)
class Answer:
    question: str
    rating: Rating
    word: str
    reason: str
    advice: str = ""  # What would help, unless the rating is good.

    def __str__(self) -> str:
        return f"{self.question} {self.word}. {self.reason} {self.advice}".strip()


Finding = tuple[Rating, str, str]  # With its word and its reason.


@dataclass(frozen=True)
class _Question:
    text: str
    measure: str  # Without which it has no answer.
    find: Callable[[Judgement, Result], Finding]


def verdict(judgement: Judgement, result: Result) -> list[Answer]:
    questions = [
        _Question("Realistic?", "frame_distance", _realistic),
        _Question("In the right order?", "stage_mse", _ordered),
        _Question("Varied?", "variety", _varied),
        _Question("Copied?", "copies", _copied),
        _Question("Does a specimen stay itself?", "identity", _stays_itself),
    ]
    return [_answer(question, judgement, result) for question in questions]


def _answer(question: _Question, judgement: Judgement, result: Result) -> Answer:
    if question.measure in result.generated:
        answer = Answer(question.text, *question.find(judgement, result))
    else:
        why = (judgement.missing | result.missing)[question.measure]
        answer = Answer(question.text, "unknown", "Cannot tell", why)
    if answer.rating == "good":
        return answer
    if question.measure == "stage_mse" and not judgement.judge:
        return replace(answer, advice=advice.FOR_NO_STAGES)
    if answer.rating == "unknown" and question.measure not in result.missing:
        return replace(answer, advice=advice.FOR_TOO_LITTLE)
    if question.measure == "copies":
        return replace(answer, advice=advice.FOR_COPIES)
    return replace(answer, advice=advice.for_training(result.candidate.training))


def _times_real(judgement: Judgement, result: Result, name: str) -> float:
    return result.generated[name].value / max(judgement.baseline[name].value, 1e-9)


def _realistic(judgement: Judgement, result: Result) -> Finding:
    ratio = _times_real(judgement, result, "frame_distance")
    reason = f"The frames lie {ratio:.1f} times as far from real ones as other real ones do."
    if "patch_distance" in result.generated:
        close_up = _times_real(judgement, result, "patch_distance")
        reason += f" Seen close up, in patches, they lie {close_up:.1f} times as far."
        ratio = max(ratio, close_up)
    if ratio > _TIMES_REAL_DISTANCE.bad:
        return "bad", "No", reason
    if ratio > _TIMES_REAL_DISTANCE.good:
        return "mixed", "Close, but they can be told apart", reason
    return "good", "Yes", reason


def _ordered(judgement: Judgement, result: Result) -> Finding:
    falls = result.generated["backward"].value
    real_falls = judgement.baseline["backward"].value
    error = result.generated["stage_mse"].value
    real_error = judgement.baseline["stage_mse"].value
    gap = max(0, error - real_error) ** 0.5 / (len(judgement.stage_names) - 1)
    course = _times_real(judgement, result, "video_distance")
    reason = (
        f"Stages fall back on {falls:.0%} of steps (real: {real_falls:.0%}), and the mean stage "
        f"is off by {error**0.5:.2f} (real: {real_error**0.5:.2f}). Whole sequences lie "
        f"{course:.1f} times as far from real ones as real ones do."
    )
    if falls - real_falls > _EXTRA_FALLS.bad or gap > _STAGE_GAP.bad:
        return "bad", "No", reason
    if result.generated["change"].value < _LEAST_CHANGE:
        return "bad", "No, they barely change", reason
    if falls - real_falls > _EXTRA_FALLS.good or gap > _STAGE_GAP.good:
        return "mixed", "Mostly", reason
    if course > _TIMES_REAL_VIDEO_DISTANCE:
        return "mixed", "The stages are, but the sequences as a whole differ from real ones", reason
    return "good", "Yes", reason


def _stays_itself(judgement: Judgement, result: Result) -> Finding:
    shares = ", ".join(f"{trait} {max(0, kept.value):.0%}" for trait, kept in result.kept.items())
    reason = f"What sets a specimen apart lasts this well, beside real ones: {shares}."
    lost = {
        trait: kept.value
        for trait, kept in result.kept.items()
        if kept.value < _IDENTITY.good and kept.high < _SURELY_SHORT
    }
    if lost and min(lost.values()) < _IDENTITY.bad:
        return "bad", f"No, it changes its {_listed(list(lost))}", reason
    if lost:
        return "mixed", f"Not always: it may change its {_listed(list(lost))}", reason
    if result.generated["identity"].value < _DOUBTFUL:
        return "unknown", "Cannot tell", f"{reason} With so few sequences, that may be chance."
    return "good", "Yes", reason


def _listed(words: list[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def _varied(judgement: Judgement, result: Result) -> Finding:
    looks = result.generated["variety_of_looks"]
    form = result.generated["variety_of_form"]
    recall = result.generated["recall"].value
    real_recall = judgement.baseline["recall"].value
    reason = (
        f"The sequences differ from each other {looks.value:.0%} as much as real ones do in their "
        f"looks, and {form.value:.0%} as much in their form, which leaves out light and pose. They "
        f"cover {recall:.0%} of the real frames (other real ones: {real_recall:.0%})."
    )
    if looks.value < _VARIETY.bad:
        return "bad", "No, they have collapsed to a few looks", reason
    if form.value < _VARIETY.bad:
        return "bad", "No, they have collapsed to one form, in differing light or pose", reason
    # A few odd specimens sway the form's spread, so its shortfall must be beyond chance.
    if looks.value < _VARIETY.good or (form.value < _VARIETY.good and form.high < 1):
        return "mixed", "Less than real ones", reason
    if recall < _LEAST_SHARE_OF_REAL_RECALL * real_recall:
        return "mixed", "Yes, but not in the ways that real ones are", reason
    return "good", "Yes", reason


def _copied(judgement: Judgement, result: Result) -> Finding:
    copies = result.generated["copies"].value
    real = judgement.baseline["copies"].value
    extra = copies - min(real, _MOST_COPIES_BY_CHANCE)
    reason = (
        f"{copies:.0%} reproduce a real sequence, as it is or mirrored, turned, shifted or "
        f"retimed. Among real specimens, {real:.0%} come as close to another."
    )
    if extra > _COPIES.bad:
        return "bad", "Yes", reason
    if extra > _COPIES.good:
        return "mixed", "Some", reason
    return "good", "No more than chance gives" if copies else "No", reason
