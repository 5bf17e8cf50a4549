"""Serves the certificate that is in a folder now, so that renewing it needs no restart."""

import asyncio
import contextlib
import ssl
from pathlib import Path

from lastcall.errors import InputError
from lastcall.telemetry import log

_CHECK_PERIOD = 1.0


class ServingCertificate:
    def __init__(self, folder: Path) -> None:
        self._files = folder / "tls.crt", folder / "tls.key"
        self._seen = self._read()
        try:
            self.context = self._current = self._load()
        except OSError as error:
            raise InputError(f"cannot use tls.crt and tls.key in --admission-cert-dir {folder}: {error}") from None
        self.context.sni_callback = self._choose

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_PERIOD)
            if (contents := self._read()) != self._seen:
                self._seen = contents
                try:
                    self._current = self._load()
                    log.info("serving a new admission certificate")
                except OSError as error:
                    log.warning("keeping the old admission certificate", error=error)

    def _choose(self, connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        connection.context = self._current

    def _read(self) -> list[bytes] | None:
        with contextlib.suppress(OSError):
            return [file.read_bytes() for file in self._files]
        return None

    def _load(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(*self._files, password=b"")  # With none, OpenSSL would ask the terminal for one.
        return context
