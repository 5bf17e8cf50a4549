"""YAML to JSON, with bounds on what a document can cost."""

import json
from typing import Any

import yaml

from lastcall.errors import InputError
from lastcall.library.pasted import SAVE

MAX_BYTES = 64 << 20
MAX_DEPTH = 128
MAX_ALIAS_BYTES = 64 << 20

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def to_json(data: bytes) -> bytes:
    """One line of JSON for each document."""
    if len(data) > MAX_BYTES:
        raise InputError("the input is not JSON, and YAML is limited to 64 MiB")
    # Text in a legacy code page only garbles messages, which is better than no verdict.
    text = data.decode(errors="replace")
    try:
        _check_cost(text)
        documents = [document for document in yaml.load_all(text, _Loader) if document is not None]
        for document in documents:
            _check_whole(document)
        lines = [json.dumps(document, default=_spell, skipkeys=True) for document in documents]
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"neither JSON nor YAML: {error.problem}{line}") from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(f"neither JSON nor YAML: {str(error).partition(chr(10))[0]}") from None
    if not lines:
        raise InputError("the input is empty")
    return "\n".join(lines).encode()


def _spell(value: object) -> str:
    """An unquoted timestamp without a zone is in UTC, by YAML's rules."""
    return f"{value}Z" if getattr(value, "tzinfo", "absent") is None else str(value)


def _check_cost(text: str) -> None:
    """The parser is iterative, but building the documents recurses in C, and aliases multiply."""
    open_nodes: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    size = aliased = 0
    for event in yaml.parse(text, _Loader):
        size += 1
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value)
            size += len(event.value)
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, size))
            if len(open_nodes) > MAX_DEPTH:
                raise InputError(f"nested deeper than {MAX_DEPTH} levels")
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            sizes[anchor] = size - start
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
            aliased += sizes.get(event.anchor, 0)
            if aliased > MAX_ALIAS_BYTES:
                raise InputError("YAML aliases expand to more than 64 MiB")


def _check_whole(document: Any) -> None:
    """YAML has no closing bracket, but kubectl sorts its keys, so a cut loses the late ones."""
    if isinstance(document, list):
        return
    if not isinstance(document, dict):
        raise InputError(f"expected a Kubernetes object, as JSON or YAML, but found plain text; use {SAVE}")
    if "kind" not in document and ("apiVersion" in document or "items" in document):
        raise InputError("the YAML has no kind: it looks cut off")
    if document.get("kind") != "Pod":
        return
    status, metadata = document.get("status"), document.get("metadata")
    from_a_server = isinstance(metadata, dict) and "resourceVersion" in metadata and "uid" in metadata
    if (status or from_a_server) and not (isinstance(status, dict) and status.get("phase")):
        raise InputError(f"the pod has no status.phase: the YAML looks cut off; use all of {SAVE}")
