"""Real Chromium, with no network."""

import contextlib

from playwright.sync_api import sync_playwright

from tests.cluster import tools

_ALONE = ("--disable-quic", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND")


@contextlib.contextmanager
def chromium():
    program, environment = tools.chromium()
    with (
        sync_playwright() as playwright,
        contextlib.closing(playwright.chromium.launch(executable_path=program, env=environment, args=_ALONE)) as it,
    ):
        yield it
