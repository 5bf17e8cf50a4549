"""The controller's parts on virtual time, around the real store, with an API server that only answers as it is told."""

import asyncio
import contextlib
import itertools
import json
from dataclasses import dataclass
from datetime import datetime

from lastcall import Policy, _core
from lastcall.controller.actuator import Actuator
from lastcall.controller.no_gate import NoGate
from lastcall.controller.owners import Owners
from lastcall.controller.reconciler import Reconciler
from lastcall.kube.cache import Cache
from lastcall.kube.client import ApiError
from lastcall.kube.routes import Route
from lastcall.kube.selection import Scope
from lastcall.library.policy import compiled
from lastcall.notify.reporter import Reporter
from lastcall.notify.settings import ReportSettings
from lastcall.runtime.clock import Clock
from lastcall.runtime.supervisor import Supervisor
from tests.support import recorded

EPOCH = datetime.fromisoformat("2026-12-25T11:00:00Z").timestamp()
"""A few minutes after the pods were recorded."""


def virtual_clock():
    loop = asyncio.get_running_loop()
    began = loop.time()
    return Clock(wall=lambda: EPOCH + loop.time() - began, steady=lambda: loop.time() - began)


@dataclass
class Request:
    at: float
    route: Route
    body: dict
    query: dict


class Client:
    """`answer` is given each request. It may return a status or an error to refuse it with, "hang", or a body."""

    def __init__(self, clock):
        self.requests, self.answer, self._clock = [], lambda request: None, clock

    async def fetch(self, verb, route, body=None, query=None, **_):
        self.requests.append(request := Request(self._clock.steady(), route, body, query or {}))
        answer = self.answer(request)
        await asyncio.sleep(15 if answer == "hang" else 0.002)
        if isinstance(answer, ApiError):
            raise answer
        if answer == "hang" or isinstance(answer, int):
            raise ApiError(0 if answer == "hang" else answer, f"refused (HTTP {answer})")
        return answer

    def writes(self, name=None):
        return [it for it in self.requests if it.route.resource == "pods/status" and name in (None, it.route.name)]

    def events(self, reason):
        return [it for it in self.requests if it.route.resource == "events" and it.body["reason"] == reason]


class World:
    def __init__(self, *, keeps_history=False, **settings):
        self.clock, self._versions = virtual_clock(), itertools.count(2)
        self.client = Client(self.clock)
        policy = compiled(Policy(**{"drain": "15s"} | settings))
        self.store = _core.Store.for_controller(policy, 1, "test", [], 0, keeps_history=keeps_history)
        self.cache = Cache(self.client, self.store, [Scope()], self.clock)
        (self._reflector,) = self.cache._pods
        self._feeds = {resource: _core.Feed(resource, 0) for resource in ("pods", "nodes")}
        for feed in self._feeds.values():
            feed.begin_watch()
        self.see(_core.WatchState.LIVE)

    def see(self, watch_state):
        self._reflector._see(watch_state)

    def put(self, thing, resource="pods", kind="MODIFIED"):
        thing["metadata"]["resourceVersion"] = str(next(self._versions))
        self.feed(json.dumps({"type": kind, "object": thing}).encode(), resource)

    def feed(self, chunk, resource="pods"):
        self.cache._on_change(self._feeds[resource].feed(self.store, chunk, self.clock.now()).work)

    @contextlib.asynccontextmanager
    async def leading(self, *, qps=100, needs_gate=False):
        actuator = Actuator(self.client, self.store, self.clock, webhooks=False)
        reports = ReportSettings((), 0, 900)
        reporter = Reporter(reports, self.client, actuator.mark_reported, self.clock, qps=qps, source="test")
        owners = Owners(self.client, self.store, actuator, self.clock)
        no_gate = NoGate(self.client, self.clock, "test", is_served=True) if needs_gate else None
        reconciler = Reconciler(self.cache, actuator, owners, reporter, self.clock, no_gate=no_gate, qps=qps)
        async with Supervisor() as supervisor:
            for name, work in {
                "timers": self.cache.run_timers,
                "reports": reporter.run,
                "writes": reconciler.run,
            }.items():
                supervisor.start(name, work())
            await asyncio.sleep(0)
            yield


def pod(recording, name, namespace="default", **annotations):
    thing = recorded.load(recording)
    thing["metadata"] |= {"name": name, "namespace": namespace, "uid": f"{namespace}-{name}"}
    thing["metadata"].setdefault("annotations", {}).update(
        {f"lastcall/{key.replace('_', '-')}": value for key, value in annotations.items()}
    )
    return thing


def finished(thing, phase="Succeeded", reason="Completed"):
    condition = {
        "type": "lastcall/Finished",
        "status": "True",
        "reason": reason,
        "lastTransitionTime": "2026-12-25T11:00:00Z",
    }
    thing["status"]["conditions"].append(condition)
    thing["status"]["phase"] = phase
    return thing
