"""The life of a daemon's process: signals, the event loop, and an exit that nothing can hold up."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from lastcall.errors import InputError, LastcallError

if TYPE_CHECKING:
    import asyncio

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_STOP_TIMEOUT = 10.0
_FAILURE_TIMEOUT = 0.5
_TLS_BUFFER_BYTES = 32 << 10
"""Two records. asyncio would keep 256 KiB for each connection, and OpenSSL as much again."""


def fill_standard_streams() -> None:
    """The number of one that was closed would go to the next file or socket, which would then be written to."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115


@contextlib.contextmanager
def unfinished_if_interrupted() -> Iterator[None]:
    """For a command whose exit 0 is an answer."""
    try:
        yield
    except KeyboardInterrupt:
        raise LastcallError("interrupted") from None


def require_linux(command: str) -> None:
    if sys.platform != "linux":
        raise InputError(f"lastcall {command} reads a node's /proc, and so runs only on Linux")


def exit_on_signals() -> None:
    """Until the loop runs there is nothing to clean up."""
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: os._exit(0))


def import_aiohttp_lightly() -> None:
    """It would load the machine's certificate authorities twice, and C++'s library for one small class.

    That is 3 MiB which no request uses, as each brings its own TLS context.
    """
    before = dict(os.environ)
    os.environ.update(SSL_CERT_FILE=os.devnull, FROZENLIST_NO_EXTENSIONS="1")
    import aiohttp  # noqa: F401

    os.environ.clear()
    os.environ.update(before)


def run_daemon(
    daemon: Callable[["asyncio.Event"], Coroutine[Any, Any, None]], log_format: str, log_level: str, *, is_busy: bool
) -> NoReturn:
    """Runs `daemon`, and sets its event when the process is asked to stop.

    uvloop is worth its 2 MiB only to one that `is_busy`.
    """
    import asyncio
    import gc

    from lastcall.telemetry import log

    async def main() -> int:
        stop = asyncio.Event()

        def on_signal() -> None:
            if not stop.is_set():
                stop.set()
                _exit_after(_STOP_TIMEOUT, 0)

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
        log.flush(_FAILURE_TIMEOUT if code else 2.0)
        # Closing the loop waits for its threads, and a name lookup in one can hang.
        _exit_after(_FAILURE_TIMEOUT, code)
        return code

    log.configure(log_format, log_level)
    gc.collect()
    gc.freeze()  # A full collection would otherwise walk every imported module, and stall the loop.
    if is_busy:
        import uvloop

        # Once it has freed a block this large, glibc keeps twice as much for reuse. Otherwise it gives each chunk of a
        # list back to the kernel, and faults it in again.
        bytes(2 << 20)
        code = uvloop.run(main())
    else:
        from asyncio.sslproto import SSLProtocol

        SSLProtocol.max_size = _TLS_BUFFER_BYTES
        code = asyncio.run(main())
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    sys.exit(code)


def _exit_after(seconds: float, code: int) -> None:
    timer = threading.Timer(seconds, os._exit, [code])
    timer.daemon = True
    timer.start()
