"""The two Python decoders: the `kubernetes` package's typed models, and msgspec on the fields that the table reads."""

from datetime import datetime

import msgspec
from kubernetes.client import ApiClient

_CLIENT = ApiClient()


def typed(page):
    return _CLIENT.deserialize(page.decode(), "V1PodList", "application/json").items


class Part(msgspec.Struct, rename="camel", gc=False):
    pass


class Owner(Part):
    api_version: str
    kind: str


class Metadata(Part):
    name: str
    namespace: str
    uid: str
    resource_version: str
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    owner_references: list[Owner] | None = None


class Variable(Part):
    name: str
    value: str = ""


class Container(Part):
    name: str
    image: str
    restart_policy: str | None = None
    env: list[Variable] | None = None


class Spec(Part):
    restart_policy: str
    containers: list[Container]
    init_containers: list[Container] | None = None
    node_name: str = ""
    termination_grace_period_seconds: int = 30


class Detail(Part):
    exit_code: int = 0
    reason: str = ""
    message: str = ""
    finished_at: datetime | None = None


class State(Part):
    waiting: Detail | None = None
    running: Detail | None = None
    terminated: Detail | None = None


class ContainerStatus(Part):
    name: str
    state: State
    last_state: State
    restart_count: int
    started: bool = False


class Condition(Part):
    type: str
    status: str
    reason: str = ""
    last_transition_time: datetime | None = None


class Status(Part):
    phase: str
    reason: str = ""
    conditions: list[Condition] | None = None
    container_statuses: list[ContainerStatus] | None = None
    init_container_statuses: list[ContainerStatus] | None = None


class Pod(Part):
    metadata: Metadata
    spec: Spec
    status: Status


class PodList(Part):
    items: list[Pod]


_DECODER = msgspec.json.Decoder(PodList)


def lean(page):
    return _DECODER.decode(page).items
