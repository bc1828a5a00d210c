from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from morphogen.training.board import Board


def test_tensorboard_shows_a_resumed_run_without_the_steps_that_were_lost(tmp_path):
    killed = Board(tmp_path, 1)
    for step in (1, 2, 3):
        killed.add(step, {"generator": 1.0})
    Board(tmp_path, 2).add(2, {"generator": 0.5})
    points = EventAccumulator(str(tmp_path)).Reload().Scalars("loss/generator")
    assert [(point.step, point.value) for point in points] == [(1, 1.0), (2, 0.5)]
