"""Standard logging with fields: one line for each record, as text or JSON, written off the event loop."""

import io
import json
import logging
import logging.handlers
import queue
import time
import traceback

from lastcall import _core
from lastcall.runtime.clock import Clock, micro_timestamp
from lastcall.telemetry import metrics

_MAX_QUEUED = 20_000
_THROTTLE_PERIOD = 10.0

_logger = logging.getLogger("lastcall")
_records: queue.Queue[logging.LogRecord] = queue.Queue(_MAX_QUEUED)


def configure(log_format: str, level: str) -> None:
    """Starts the writer, so that a reader of standard error that stalls cannot stall the daemon."""
    handler = _Enqueuer(_records)
    handler.setFormatter(Formatter(as_json=log_format == "json"))
    # Not sys.stderr: a daemon thread that holds the lock of its buffer at exit aborts the interpreter.
    stream = io.TextIOWrapper(io.FileIO(2, "w", closefd=False), "utf-8", errors="replace", write_through=True)
    logging.handlers.QueueListener(_records, _Writer(stream)).start()
    _logger.setLevel(level.upper())
    # Libraries stay at warnings or above, as their debug lines can hold tokens.
    logging.basicConfig(handlers=[handler], level=max(logging.WARNING, _logger.level), force=True)
    logging.captureWarnings(True)


def debug(message: str, /, **fields: object) -> None:
    _logger.debug(message, extra={"fields": fields})


def info(message: str, /, **fields: object) -> None:
    _logger.info(message, extra={"fields": fields})


def warning(message: str, /, **fields: object) -> None:
    _logger.warning(message, extra={"fields": fields})


def error(message: str, /, **fields: object) -> None:
    _logger.error(message, extra={"fields": fields})


def bug(message: str, cause: BaseException, /, **fields: object) -> None:
    """For an error that no user should be able to cause."""
    error(message, **fields, stack="".join(traceback.format_exception(cause)))


def flush(timeout: float) -> None:
    until = time.monotonic() + timeout
    while _records.unfinished_tasks and time.monotonic() < until:
        time.sleep(0.001)


class Throttle:
    """Logs a burst of one message only now and then, with a count of the others. Those are at the debug level."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._bursts: dict[str, tuple[float, int]] = {}

    def warning(self, message: str, /, **fields: object) -> None:
        now = self._clock.steady()
        quiet_until, others = self._bursts.get(message, (now, 0))
        if now < quiet_until:
            self._bursts[message] = (quiet_until, others + 1)
            debug(message, **fields)
        else:
            self._bursts[message] = (now + _THROTTLE_PERIOD, 0)
            warning(message, **fields, others=others or None)


class Formatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        when, level, message = micro_timestamp(record.created), record.levelname, record.getMessage()
        # Of a library's exception only the type, as its text can hold a URL or a token.
        cause = type(record.exc_info[1]).__name__ if record.exc_info else None
        fields = getattr(record, "fields", {"logger": record.name, "error": cause})
        fields = {key: value for key, value in fields.items() if value is not None}
        if self._as_json:
            return json.dumps({"time": when, "level": level.lower(), "msg": message, **fields}, default=str)
        pairs = [f"{key}={_quote(str(value))}" for key, value in fields.items()]
        return " ".join([when, level, _core.inert(message), *pairs])


def _quote(value: str) -> str:
    if value and value.isprintable() and not any(c in value for c in ' "=\\'):
        return value
    return '"' + _core.inert(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'


class _Enqueuer(logging.handlers.QueueHandler):
    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        metrics.LOG_LINES_DROPPED.inc()


class _Writer(logging.StreamHandler[io.TextIOWrapper]):
    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        metrics.LOG_LINES_DROPPED.inc()
