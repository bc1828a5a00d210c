"""What a blind test found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isnan, nan
from pathlib import Path

import numpy as np

from morphogen.blinding.statistics import agreement, crossed_share
from morphogen.blinding.study import GENERATED
from morphogen.data.timelapse import Array
from morphogen.notebook import Displayed
from morphogen.stats.intervals import Estimate

CHANCE = 0.5
_CLOSE_TO_CHANCE = 0.4  # An interval that reaches lower cannot rule out raters who often tell.


@dataclass(frozen=True)
class Mistakes:
    """Shares of one rater's answers, or of everyone's. NaN where there is no answer."""

    answers: int
    mistaken: Estimate
    generated_taken_for_real: Estimate
    real_taken_for_generated: Estimate

    @classmethod
    def of(cls, wrong: Array, is_generated: Array) -> "Mistakes":
        return cls(
            int((~np.isnan(wrong)).sum()),
            crossed_share(wrong),
            crossed_share(wrong[:, is_generated]),
            crossed_share(wrong[:, ~is_generated]),
        )


@dataclass(frozen=True)
class ClipResult:
    clip: int
    truth: str
    sequence: str
    answers: int
    mistaken: int


@dataclass(frozen=True, repr=False)
class BlindTest(Displayed):
    """A blind test. All but `page` and `key` is empty until there are answers.

    Attributes:
        page: The one file to send to raters.
        key: The file that says which clip is which.
        overall: The mistakes of all raters. Guessing gives 50% mistaken.
        raters: The same for each, by name.
        agreement: The share of pairs of raters who gave a clip the same answer.
        kappa: Fleiss' kappa: 0 is agreement by chance, and 1 is full agreement.
        clips: How each clip fared.
    """

    page: Path
    key: Path
    overall: Mistakes | None = None
    raters: dict[str, Mistakes] = field(default_factory=dict)
    agreement: float = nan
    kappa: Estimate = field(default_factory=Estimate)
    clips: list[ClipResult] = field(default_factory=list)

    def lines(self) -> list[str]:
        """The result in words, with the answer first."""
        overall = self.overall
        if overall is None:
            return [f"Send {self.page} to the raters, and keep {self.key} to yourself."]
        raters = f"{len(self.raters)} raters" if len(self.raters) > 1 else "one rater"
        telling = sum(own.mistaken.high < CHANCE for own in self.raters.values())
        lines = [
            _verdict(overall.mistaken),
            f"Mistaken: {percent(overall.mistaken)} of {overall.answers} answers by {raters}. "
            "Guessing gives 50%.",
            f"Generated taken for real: {percent(overall.generated_taken_for_real)}.",
            f"Real taken for generated: {percent(overall.real_taken_for_generated)}.",
            f"Raters who did better than guessing: {telling} of {len(self.raters)}.",
            self._agreement_line(),
        ]
        unanswered = len(self.raters) * len(self.clips) - overall.answers
        return [*lines, f"Left unanswered: {unanswered}."] if unanswered else lines

    def _agreement_line(self) -> str:
        if isnan(self.agreement):
            return "Agreement is not known: no clip has answers from two raters."
        pairs = f"Agreement: {self.agreement:.0%} of pairs of answers"
        kappa = self.kappa
        if isnan(kappa.value):
            return f"{pairs}. There is no kappa, since every answer is the same."
        return f"{pairs}; Fleiss' kappa {kappa.value:.2f} ({kappa.low:.2f} to {kappa.high:.2f})."


def percent(share: Estimate) -> str:
    if isnan(share.value):
        return "no answers"
    return f"{share.value:.0%} ({share.low:.0%} to {share.high:.0%})"


def _verdict(mistaken: Estimate) -> str:
    if mistaken.high < CHANCE:
        return "Raters can tell generated sequences from real ones."
    if mistaken.low > CHANCE:
        return "Raters see a difference, but take the generated sequences for the real ones."
    if mistaken.low < _CLOSE_TO_CHANCE:
        return "There are too few answers to say whether raters can tell."
    return "Raters did little or no better than guessing."


def scored(
    test: BlindTest, truths: Sequence[str], sequences: Sequence[str], calls: Mapping[str, Array]
) -> BlindTest:
    """`calls` are as `read_answers` gives them."""
    is_generated = np.array(truths) == GENERATED
    table = np.array(list(calls.values()))
    wrong = np.abs(table - is_generated)
    raters = {name: Mistakes.of(wrong[[row]], is_generated) for row, name in enumerate(calls)}
    clips = [
        ClipResult(index + 1, truth, name, int((~np.isnan(own)).sum()), int(np.nansum(own)))
        for index, (truth, name, own) in enumerate(zip(truths, sequences, wrong.T, strict=True))
    ]
    agreeing, kappa = agreement(table)
    overall = Mistakes.of(wrong, is_generated)
    return BlindTest(test.page, test.key, overall, raters, agreeing, kappa, clips)
