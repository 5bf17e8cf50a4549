"""What a team is told of dropped incidents once there is somewhere to write them, on virtual time."""

import asyncio
import json

import pytest

from lastcall.incidents.recorder import Recorder
from lastcall.incidents.settings import HistorySettings
from lastcall.kube.selection import Scope
from lastcall.runtime.supervisor import Supervisor
from tests.support.virtual import World, pod

pytestmark = pytest.mark.looptime

NONE_STORED = json.dumps({"metadata": {"resourceVersion": "1"}, "items": []}).encode()


@pytest.mark.parametrize(("room", "dropped"), [(20, 0), (15, 5)])
async def test_no_incident_is_told_of_as_dropped_while_it_waits_to_be_written(room, dropped):
    """The leader could be lost at any moment, and the next would take the count for good."""
    world, settings = World(keeps_history=True, stuck_after="1s"), HistorySettings(86400, 99, room)
    world.client.answer = lambda request: 404 if request.at < 60 else NONE_STORED
    options = {"installation": "test", "dry_run": False, "qps": 1, "tell": lambda *_: None}
    recorder = Recorder(settings, world.store, world.client, [Scope()], world.clock, **options)

    async with Supervisor() as supervisor:
        supervisor.start("history", recorder.run())
        for number in range(20):
            world.put(pod("unknown-second-container", f"stuck-{number}"))
        await asyncio.sleep(200)

    tallies = [it.body["dropped"] for it in world.client.requests if it.query.get("fieldManager") == "lastcall-tally"]
    written = {it.route.name for it in world.client.requests if it.query.get("fieldManager") == "lastcall"}
    assert (len(written), [sum(it.values()) for it in tallies]) == (room, [dropped])
