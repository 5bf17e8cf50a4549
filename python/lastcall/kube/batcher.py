import asyncio
import socket

import aiohttp

_BUSY_EVENTS = 50
_BUSY_WINDOW = 0.1
_BACKLOG_BYTES = 256 << 10
_PAUSE = 0.012


class EventBatcher:
    """Lets a busy watch's events collect for a few milliseconds.

    Waking the loop for one event costs many times what judging it does. Below 500 events a second nothing
    waits, and neither does a backlog.
    """

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        # The response forgets its connection at its end, which can come while the socket is set to wake late.
        self._transport = response.connection and response.connection.transport
        self._loop = asyncio.get_running_loop()
        self._socket: socket.socket | None = None
        self._pause: asyncio.TimerHandle | None = None
        self._window_began = self._busy_until = 0.0
        self._events = 0

    def close(self) -> None:
        if self._pause:
            self._pause.cancel()
            self._resume()
        if self._socket:
            self._socket.close()

    def is_worthwhile(self, events: int, size: int, now: float) -> bool:
        """Counts in a chunk that has just been read."""
        if now > self._window_began + _BUSY_WINDOW:
            self._window_began, self._events = now, 0
        self._events += events
        if self._events >= _BUSY_EVENTS:
            self._busy_until = now + _BUSY_WINDOW
        return now < self._busy_until and size < _BACKLOG_BYTES

    def gather(self) -> None:
        """Pausing the transport would not do: under TLS the loop goes on waking to fill its buffer."""
        if not self._pause:
            self._wake_at(_BACKLOG_BYTES)
            self._pause = self._loop.call_later(_PAUSE, self._resume)

    def _resume(self) -> None:
        self._pause = None
        self._wake_at(1)

    def _wake_at(self, size: int) -> None:
        try:
            # What the loop lends in place of a socket would make a real one for each call.
            if not self._socket and self._transport and not self._transport.is_closing():
                lent = self._transport.get_extra_info("socket")
                self._socket = lent and lent.dup()
            if self._socket:
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)
        except OSError:
            return  # It has closed meanwhile.
