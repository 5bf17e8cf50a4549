"""One line for each record, as text or JSON, written off the event loop."""

import contextlib
import json
import logging
import os
import queue
import threading
import time
import traceback

from lastcall import _core
from lastcall.runtime.clock import micro_timestamp
from lastcall.telemetry import metrics

_MAX_QUEUED = 20_000

_lines: queue.Queue[str | threading.Event] = queue.Queue(_MAX_QUEUED)
_as_json = False


def configure(log_format: str) -> None:
    """Starts the writer, so that a reader of standard error that stalls cannot stall the daemon."""
    global _as_json
    _as_json = log_format == "json"
    threading.Thread(target=_write, name="log", daemon=True).start()
    logging.basicConfig(handlers=[_Libraries()], level=logging.WARNING, force=True)
    logging.captureWarnings(True)


def info(message: str, /, **fields: object) -> None:
    _emit("info", message, fields)


def warning(message: str, /, **fields: object) -> None:
    _emit("warning", message, fields)


def error(message: str, /, **fields: object) -> None:
    _emit("error", message, fields)


def bug(message: str, cause: BaseException, /, **fields: object) -> None:
    """For an error that no user should be able to cause."""
    error(message, **fields, stack="".join(traceback.format_exception(cause)))


def flush(timeout: float) -> None:
    written = threading.Event()
    with contextlib.suppress(queue.Full):
        _lines.put(written, timeout=timeout / 2)
        written.wait(timeout / 2)


def render(level: str, message: str, fields: dict[str, object], *, as_json: bool) -> str:
    now = micro_timestamp(time.time())
    fields = {key: value for key, value in fields.items() if value is not None}
    if as_json:
        return json.dumps({"time": now, "level": level, "msg": message, **fields}, default=str)
    pairs = [f"{key}={_quote(str(value))}" for key, value in fields.items()]
    return " ".join([now, level.upper(), _core.inert(message), *pairs])


def _quote(value: str) -> str:
    if value and value.isprintable() and not any(c in value for c in ' "=\\'):
        return value
    return '"' + _core.inert(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def _emit(level: str, message: str, fields: dict[str, object]) -> None:
    try:
        _lines.put_nowait(render(level, message, fields, as_json=_as_json))
    except queue.Full:
        metrics.LOG_LINES_DROPPED.inc()


def _write() -> None:
    while True:
        line = _lines.get()
        if isinstance(line, threading.Event):
            line.set()
            continue
        # Not sys.stderr: a daemon thread that holds its lock at exit aborts the interpreter.
        data = f"{line}\n".encode(errors="replace")
        try:
            while data:
                data = data[os.write(2, data) :]
        except OSError:
            metrics.LOG_LINES_DROPPED.inc()


class _Libraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        cause = type(record.exc_info[1]).__name__ if record.exc_info else None
        _emit(record.levelname.lower(), record.getMessage(), {"logger": record.name, "error": cause})
