import itertools
import threading

import pytest

from simulator.stages import Stages


@pytest.mark.parametrize("threads", [True, False])
def test_items_and_then_their_error_come_in_order(threads):
    def failing():
        yield from (0, None, [], 3)
        raise KeyError("late")

    taken = []
    with Stages(threads=threads) as stages, pytest.raises(KeyError, match="late"):
        taken.extend(stages.ahead(stages.ahead(failing())))
    assert taken == [0, None, [], 3]


def test_an_endless_stream_is_made_only_a_little_ahead_and_leaves_no_thread():
    before, made = threading.active_count(), itertools.count()
    with Stages(threads=True) as stages:
        assert list(itertools.islice(stages.ahead(stages.ahead(made)), 3)) == [0, 1, 2]
        assert threading.active_count() == before + 2
    assert threading.active_count() == before
    assert next(made) < 15
