import asyncio
import time
from email.utils import formatdate

import pytest

from lastcall.runtime.clock import micro_timestamp
from lastcall.runtime.pacing import Backoff, TokenBucket, parse_retry_after
from lastcall.runtime.supervisor import Supervisor
from lastcall.runtime.workqueue import Key, WorkQueue

pytestmark = pytest.mark.looptime


A, B = Key("namespace", "a"), Key("namespace", "b")


async def test_repeats_coalesce_and_a_key_has_one_worker():
    queue = WorkQueue(share=9)
    for key in (A, A, B):
        queue.add(key)
    assert await queue.take() == A
    queue.add(A), queue.add(A)
    assert await queue.take() == B
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(queue.take(), 60)

    queue.done(A), queue.add_after(A, 100)

    assert (await asyncio.wait_for(queue.take(), 1), len(queue)) == (A, 0)


async def test_a_key_comes_back_after_its_delay_and_is_counted_meanwhile(looptime):
    queue = WorkQueue(share=1)
    queue.add_after(A, 100)

    assert (len(queue), await queue.take(), float(looptime)) == (1, A, 100)


async def test_a_bucket_gives_its_burst_and_then_its_rate(looptime):
    bucket = TokenBucket(10)

    await asyncio.gather(*(bucket.take() for _ in range(70)))

    assert looptime == 5


@pytest.mark.parametrize("crashes", [False, True])
async def test_the_end_of_one_task_is_the_end_of_all(crashes):
    async def short_lived():
        assert not crashes

    async with Supervisor() as supervisor:
        other = supervisor.start("other", asyncio.Event().wait())
        supervisor.start("short", short_lived())
        with pytest.raises(RuntimeError, match="'short' ended"):
            await supervisor.run_until(asyncio.Event())

    assert other.cancelled()


def test_back_off_grows_to_its_cap_and_honours_the_server():
    backoff = Backoff(0.8, 30)

    assert 0.8 <= backoff.delay(1) <= 1.2
    assert 24 <= backoff.delay(10**6) <= 30
    assert backoff.delay(1, retry_after=7) == 7


def test_retry_after_is_read_in_both_forms_and_bounded():
    assert [parse_retry_after(it) for it in ("3", "9" * 30, "soon", "-1", None)] == [3, 300, 0, 0, 0]
    assert 90 < parse_retry_after(formatdate(time.time() + 100, usegmt=True)) <= 100


def test_a_micro_time_keeps_a_zero_fraction():
    assert micro_timestamp(0) == "1970-01-01T00:00:00.000000Z"
