"""Sends to one destination, which shares no queue, connection or time-out with any other."""

import asyncio
import hmac
from collections.abc import Sequence
from functools import partial

import aiohttp

from lastcall import _core
from lastcall.errors import InputError, read_secret
from lastcall.kube.proxy import proxy_for, through
from lastcall.notify import payloads
from lastcall.notify.chat import ChatFilter
from lastcall.notify.outbox import Outbox, Pace, UndeliveredError
from lastcall.notify.settings import SECRET, Webhook
from lastcall.runtime.clock import Clock
from lastcall.runtime.pacing import parse_retry_after

_SLACK_GAP = 1.0
_LONGEST_RETRY_AFTER = 24 * 3600.0


def destinations(webhooks: Sequence[Webhook], clock: Clock) -> list["Destination"]:
    """Those of one URL keep one pace."""
    chats = {it.url for it in webhooks if it.format == "slack"}
    paces = {it.url: Pace(gap=_SLACK_GAP * (it.url in chats)) for it in webhooks}
    return [Destination(number, it, paces[it.url], clock) for number, it in enumerate(webhooks)]


class Destination:
    def __init__(self, number: int, webhook: Webhook, pace: Pace, clock: Clock) -> None:
        self.webhook = webhook
        self.fingerprint = webhook.fingerprint
        self.outbox = Outbox(f"webhook-{number}", clock, pace, size=webhook.queue_size, concurrency=webhook.concurrency)
        self._chat = ChatFilter(self.outbox.name) if webhook.format == "slack" else None
        self._proxy = proxy_for(webhook.url)
        self._session: aiohttp.ClientSession | None = None

    def put(self, message: payloads.Message) -> asyncio.Future[bool]:
        report = message.report
        send = partial(self.outbox.put, payloads.subject(report), partial(self._send, message))
        return self._chat.put(report, send) if self._chat and isinstance(report, _core.Report) else send()

    def forget(self, closing: _core.Closing) -> None:
        if self._chat:
            self._chat.forget(closing)

    async def run(self) -> None:
        session = aiohttp.ClientSession(
            **through(self._proxy, limit=self.webhook.concurrency, ssl=self.webhook.tls()),
            timeout=aiohttp.ClientTimeout(total=self.webhook.timeout),
            headers={"User-Agent": f"lastcall/{_core.__version__}"},
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
        )
        async with session as self._session:
            await self.outbox.run()

    async def _send(self, message: payloads.Message) -> None:
        assert self._session
        content_type, render = payloads.FORMATS[self.webhook.format]
        body = render(message)
        host = self.webhook.host
        try:
            headers = {"Content-Type": content_type, **self._credentials(body)}
            async with self._session.post(
                self.webhook.url, data=body, headers=headers, allow_redirects=False
            ) as answer:
                status, retry_after = answer.status, answer.headers.get("Retry-After")
        except InputError as error:
            raise UndeliveredError(str(error), final=False) from None
        except (aiohttp.ClientError, OSError) as error:
            # Only its type: the text of an aiohttp error can hold the URL.
            raise UndeliveredError(f"{host}: {type(error).__name__}", final=False) from None
        if status >= 300:
            final = status < 500 and status not in (408, 429)
            wait = parse_retry_after(retry_after, _LONGEST_RETRY_AFTER)
            raise UndeliveredError(f"{host}: HTTP {status}", final=final, retry_after=wait)

    def _credentials(self, body: bytes) -> dict[str, str]:
        """The files are read each time, so a rotated Secret needs no restart."""
        headers = {}
        if file := self.webhook.token_file:
            headers["Authorization"] = f"Bearer {read_secret(file, SECRET)}"
        if file := self.webhook.secret_file:
            headers["X-Lastcall-Signature-256"] = (
                "sha256=" + hmac.digest(read_secret(file, SECRET).encode(), body, "sha256").hex()
            )
        return headers
