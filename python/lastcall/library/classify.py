import json
import os
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, Protocol

from lastcall import _core
from lastcall.errors import InputError
from lastcall.library import arguments, files
from lastcall.library.look import Look, Query
from lastcall.library.policy import Policy
from lastcall.library.saved import normalise


class Model(Protocol):
    """A model of the `kubernetes` package, such as V1Pod or V1PodList."""

    def to_dict(self) -> Any: ...


Pods = (
    bytes
    | bytearray
    | memoryview
    | str
    | os.PathLike[str]
    | Mapping[str, Any]
    | Model
    | Iterable[Mapping[str, Any] | Model]
)


class UnreadablePodsError(InputError):
    """Some pods could not be read. The others have their `verdicts` all the same."""

    def __init__(self, complaints: list[str], verdicts: list[_core.Verdict]) -> None:
        more = f" (and {len(complaints) - 1} more)" if len(complaints) > 1 else ""
        super().__init__(complaints[0] + more)
        self.complaints = complaints
        self.verdicts = verdicts

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.complaints, self.verdicts)


def classify(
    pods: Pods,
    *,
    policy: Policy | None = None,
    now: datetime | None = None,
    installation: str | None = None,
    client: object = None,
) -> list[_core.Verdict]:
    """Returns a verdict for each pod, in order. It goes by any Events, nodes and Jobs among them too.

    `pods` is JSON, YAML or an API server's protobuf, as bytes or text; the Path of a file or a folder; or a pod, a pod
    list or an iterable of pods, as dicts or as the `kubernetes` package's models. Only with `client` or `installation`
    is a cluster asked, for the installed policy.

    Raises InputError for input that cannot be read.
    """
    overrides, at = arguments.overrides_of(policy, installation), arguments.moment(now)
    if overrides.names_an_installation or client is not None:
        effective = arguments.run(arguments.installed(overrides, None, None, client))
    else:
        effective = overrides.alone()
    look = Look(Query(), effective, at)
    if isinstance(pods, os.PathLike):
        files.read_into(look, [os.fspath(pods)])
    else:
        try:
            look.complaints += look.store.add(serialise(pods), at.timestamp())
        except ValueError as error:
            raise InputError(str(error)) from None
    if look.complaints:
        raise UnreadablePodsError(look.complaints, look.store.take_verdicts(at.timestamp()))
    return look.store.take_verdicts(at.timestamp())


def serialise(pods: Pods) -> bytes:
    if isinstance(pods, str):
        return normalise(pods.encode(errors="replace"))
    if isinstance(pods, bytes | bytearray | memoryview):
        return normalise(bytes(pods))
    try:
        return json.dumps(_in_wire_form(pods), default=_plain).encode() + b"\n"
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"not pods: {error}") from None


def _in_wire_form(value: Any) -> Any:
    """A model's `to_dict()` has Python's names for the fields, which the core would pass over."""
    if hasattr(value, "to_dict"):
        return _camel_case(value.to_dict())
    if isinstance(value, Mapping):
        spec = value.get("spec")
        is_snake_case = "api_version" in value or (isinstance(spec, Mapping) and "restart_policy" in spec)
        return _camel_case(value) if is_snake_case else value
    return (
        [_in_wire_form(item) for item in value] if isinstance(value, Iterable) and not isinstance(value, str) else value
    )


def _camel_case(value: Any) -> Any:
    if isinstance(value, list):
        return [_camel_case(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    converted = {}
    for key, item in value.items():
        first, *rest = str(key).split("_")
        name = first + "".join("ID" if word == "id" else word.title() for word in rest)
        converted[name] = item if key in ("labels", "annotations") else _camel_case(item)
    return converted


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        # YAML loaders drop the zone of a timestamp, which Kubernetes always writes in UTC.
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "to_dict"):
        return _in_wire_form(value)
    raise TypeError(f"a {type(value).__name__} has no place in a pod")
