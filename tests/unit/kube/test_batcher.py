from types import SimpleNamespace

import pytest

from lastcall.kube.batcher import EventBatcher


@pytest.mark.parametrize(
    ("a_second", "size", "waits"),
    [(400, 5000, False), (1000, 5000, True), (1000, 256 << 10, False)],
    ids=["quiet", "busy", "a backlog"],
)
async def test_only_a_busy_watch_that_has_caught_up_lets_events_collect(a_second, size, waits):
    batcher = EventBatcher(SimpleNamespace(connection=None))

    answers = [batcher.is_worthwhile(1, size, 1 + number / a_second) for number in range(1000)]

    assert set(answers[100:]) == {waits}
    assert not batcher.is_worthwhile(1, size, 10), "nor does one that has gone quiet again"
