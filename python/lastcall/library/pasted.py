"""Recognises what people paste from a terminal or a chat in place of an object."""

import re

from lastcall.errors import InputError

SAVE = "kubectl get pod NAME -o yaml"

_OPENING_BYTES = 4096
_PASTES = {
    r"```|~~~": f"the input is inside a Markdown code fence; remove the fence, or use {SAVE}",
    # A root prompt that is a lone # is a YAML comment, and does no harm.
    r"(?![#{]|\[\s*\{|\w+: )(.{0,120}[$%>#\u276f\u279c] *)?(sudo )?(kubectl|oc|k) .*\b(get|describe)\b": (
        f"the input starts with a shell prompt and its command; remove that line, or use {SAVE}"
    ),
    r"Name: +\S+\s*\n(Namespace|Priority|Node|Selector|Labels):": (
        f"this is the output of kubectl describe, which leaves out what a verdict needs; use {SAVE}"
    ),
    r"(NAMESPACE +)?NAME +[A-Z]{3,}": f"this is the plain text table of kubectl get; use {SAVE}",
}


def refuse_paste(data: bytes) -> None:
    opening = data[:_OPENING_BYTES].decode(errors="replace").lstrip()
    for pattern, complaint in _PASTES.items():
        if re.match(pattern, opening):
            raise InputError(complaint)
