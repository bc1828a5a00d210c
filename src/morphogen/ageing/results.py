"""What `tempo` finds. Times, ages and delays are in the data's own unit. NaN means no answer."""

from dataclasses import dataclass

from morphogen.ageing.fates import ABNORMAL, Fate
from morphogen.data.timelapse import Array
from morphogen.notebook import Displayed
from morphogen.stats.intervals import Estimate


@dataclass(frozen=True, eq=False, repr=False)
class Specimen(Displayed):
    """One sequence.

    Attributes:
        tempo: Age gained in each unit of time. 1 is the reference's.
        delay: How much later than the reference it has the reference's first age.
        left_at: The time of its first frame off the usual course, if its fate is abnormal.
        note: Why it has no tempo. Empty for a normal specimen.
        ages: For each frame, the time at which the reference looks like it.
    """

    sequence: str
    condition: str
    group: str
    fate: Fate
    tempo: float
    delay: float
    left_at: float
    note: str
    times: Array
    ages: Array

    @property
    def abnormal(self) -> bool:
        return self.fate in ABNORMAL


@dataclass(frozen=True)
class Condition:
    """One condition against the reference.

    Attributes:
        tempo: Over its normal specimens, with a 95% interval over their groups.
        delay: Likewise.
        groups: The number of those groups.
        fates: How many of its specimens had each fate.
        note: Why it has no tempo, or no interval.
    """

    name: str
    tempo: Estimate
    delay: Estimate
    groups: int
    fates: dict[Fate, int]
    note: str

    @property
    def specimens(self) -> int:
        return sum(self.fates.values())


@dataclass(frozen=True)
class StageOnset:
    """When one condition reaches one stage.

    Attributes:
        onset: The median over groups, with specimens that did not reach the stage censored.
        later_by: That median less the reference's.
        p_value: Of the log-rank test against the reference, over groups.
        reached: The number of specimens that reached the stage.
        censored: The number whose recording, or normal development, ended first.
    """

    stage: str
    condition: str
    onset: Estimate
    later_by: float
    p_value: float
    groups: int
    reached: int
    censored: int
    note: str


@dataclass(frozen=True, eq=False, repr=False)
class Tempo(Displayed):
    """The whole comparison.

    Attributes:
        answer: The result in a sentence.
        cautions: What the data does not allow to be concluded.
        by: The column that names the conditions, if any.
        unit: "hours", or "frames" for data without times.
        start: The first age on the reference's course.
        end: The last. Ages outside the two are extrapolated.
        conditions: By name, with the reference first.
        specimens: In the order of the data.
        onsets: Empty without stage labels or a stage model.
    """

    answer: str
    cautions: list[str]
    by: str | None
    reference: str
    unit: str
    start: float
    end: float
    conditions: dict[str, Condition]
    specimens: list[Specimen]
    onsets: list[StageOnset]
