"""Line the times of DATA up with those that a run learnt."""

from dataclasses import dataclass

from morphogen.data.timelapse import Array, Dataset
from morphogen.errors import MorphogenError, require
from morphogen.synthesis.run import Run

_FIRST_FRAME_NUMBERS = (0, 1)  # Files are counted from either, and both mean the first frame.


@dataclass(frozen=True)
class Clock:
    """Users' times are hours if `timed`, else frame numbers. The run's may be the other kind."""

    timed: bool
    data_unit: float = 1.0  # One unit of the dataset's times, in users' time.
    run_unit: float = 1.0  # The same for the run's.
    run_origin: float = 0.0  # The run's time when users' time is 0.

    def to_run(self, times: Array) -> Array:
        return self.run_origin + times / self.run_unit

    def from_run(self, time: float) -> float:
        return (time - self.run_origin) * self.run_unit

    def say(self, time: float) -> str:
        return f"hour {time:g}" if self.timed else f"frame {time:g}"


def clock_for(run: Run, dataset: Dataset, interval: float | None) -> Clock:
    """`interval` is the hours between the frames of a run that was trained without times.

    Raises:
        MorphogenError: One side has hours and the other only counts frames.
    """
    if run.manifest.timed:
        require(
            dataset.timed,
            "The run knows its specimens by the hour, and the data has no times. Say how many "
            f"hours lie between its frames with --interval (in training: {run.usual_step:.4g}).",
        )
        return Clock(timed=True)
    first_trained = run.span[0]
    if dataset.timed:
        if not interval:
            raise MorphogenError(
                "The data has times in hours, and the run was trained without. Say how many hours "
                "lay between its training frames with --interval."
            )
        return Clock(True, run_unit=interval / run.usual_step, run_origin=first_trained)
    first_given = min(float(sequence.times[0]) for sequence in dataset)
    renumbered = first_given in _FIRST_FRAME_NUMBERS and first_trained in _FIRST_FRAME_NUMBERS
    origin = first_trained - first_given if renumbered else 0.0
    unit = interval or 1.0
    return Clock(bool(interval), data_unit=unit, run_unit=unit, run_origin=origin)
