"""The life of a daemon's process: signals, the event loop, and an exit that nothing can hold up."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, NoReturn

from lastcall.errors import LastcallError

if TYPE_CHECKING:
    import asyncio

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_STOP_PATIENCE = 10.0
_FAILURE_PATIENCE = 0.5


def exit_on_signals() -> None:
    """Until the loop runs there is nothing to clean up."""
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: os._exit(0))


def run_daemon(daemon: Callable[["asyncio.Event"], Coroutine[Any, Any, None]], log_format: str) -> NoReturn:
    """Runs `daemon`, and sets its event when the process is asked to stop."""
    import asyncio
    import gc

    import uvloop

    from lastcall.telemetry import log

    async def main() -> int:
        stop = asyncio.Event()

        def on_signal() -> None:
            if not stop.is_set():
                stop.set()
                _exit_after(_STOP_PATIENCE, 0)

        for number in _STOP_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, on_signal)
        code = 0
        try:
            await daemon(stop)
        except LastcallError as error:
            log.error(str(error))
            code = error.exit_code
        except Exception as error:
            log.bug("internal error", error)
            code = 1
        log.flush(_FAILURE_PATIENCE if code else 2.0)
        # Closing the loop waits for its threads, and a name lookup in one can hang.
        _exit_after(_FAILURE_PATIENCE, code)
        return code

    log.configure(log_format)
    gc.freeze()  # A full collection would otherwise walk every imported module, and stall the loop.
    code = uvloop.run(main())
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    sys.exit(code)


def _exit_after(seconds: float, code: int) -> None:
    timer = threading.Timer(seconds, os._exit, [code])
    timer.daemon = True
    timer.start()
