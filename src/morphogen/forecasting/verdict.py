"""Whether to believe a run's forecasts on this data, in plain words."""

from dataclasses import replace

from morphogen.evaluation import advice
from morphogen.evaluation.records import Training
from morphogen.evaluation.resampling import Estimate
from morphogen.evaluation.verdict import Answer, Finding
from morphogen.forecasting.skill import Comparison, Skill

FEWEST_GROUPS = 8  # With fewer, drawing groups anew gives intervals that are far too narrow.
# How far under and over the ideal share the coverage may lie. Too sure is the likelier fault.
_UNDER_COVERED = 0.18
_OVER_COVERED = 0.12
_MORE_SPECIMENS = "Check more specimens that were kept out of training."


def verdict(skill: Skill, training: Training) -> list[Answer]:
    pixels = skill.scores["pixels"]
    features = skill.scores["features"]
    frames = _against_guesses({"in pixels": pixels, "in what the frames show": features})
    answers = [
        _answer("Better than simple guesses?", frames, skill.groups),
        _answer("As unsure as they should be?", _honest(skill), skill.groups),
    ]
    if "stages" in skill.scores:
        stages = skill.scores["stages"]
        finding = _against_guesses({"in stages": stages})
        answers.append(_answer("Do the stages beat simple guesses?", finding, stages.groups))
    helps = {"good": "", "unknown": _MORE_SPECIMENS}
    return [
        replace(answer, advice=helps.get(answer.rating, advice.for_training(training)))
        for answer in answers
    ]


def _answer(question: str, finding: Finding, groups: int) -> Answer:
    if groups >= FEWEST_GROUPS:
        return Answer(question, *finding)
    reason = f"It takes {FEWEST_GROUPS} groups of specimens to tell, and there are {groups}."
    return Answer(question, "unknown", "Cannot tell", reason)


def _said(estimate: Estimate) -> str:
    return f"{estimate.value:.2f} ({estimate.low:.2f} to {estimate.high:.2f})"


def _against_guesses(comparisons: dict[str, Comparison]) -> Finding:
    ratios = {words: comparison.over_best for words, comparison in comparisons.items()}
    figures = " and ".join(f"{_said(ratio)} {words}" for words, ratio in ratios.items())
    reason = f"The forecasts' error, over that of the best simple guess, is {figures}."
    better = [words for words, ratio in ratios.items() if ratio.high < 1]
    worse = [words for words, ratio in ratios.items() if ratio.low > 1]
    if len(better) == len(ratios):
        return "good", "Yes", reason
    if better and worse:
        return "mixed", f"Better {better[0]}, but worse {worse[0]}", reason
    if better:
        return "mixed", f"Better {better[0]}, and otherwise about as good", reason
    if worse:
        return "bad", "No, a simple guess does better", reason
    return "mixed", "About as good", reason


def _honest(skill: Skill) -> Finding:
    covered = skill.covered
    ideal = skill.ideally_covered
    reason = (
        f"The true amount of change lies within the samples' {covered.value:.0%} of the time "
        f"({covered.low:.0%} to {covered.high:.0%}). For {skill.samples} samples, {ideal:.0%} is "
        "right."
    )
    if covered.value < ideal - _UNDER_COVERED and covered.high < ideal:
        return "bad", "No, the truth often lies outside the samples", reason
    if covered.value > ideal + _OVER_COVERED and covered.low > ideal:
        return "mixed", "The samples differ more than they need to", reason
    return "good", "Yes", reason
