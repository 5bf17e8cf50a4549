"""Takes the README's picture of `lastcall report -o html`, on made-up incidents."""

import json

from tests.support import browser, incidents
from tests.support.distribution import ROOT
from tests.support.replica import command

FLAGS = ("--by=label:team", f"--price={incidents.GPU}=2.5", "--price=cpu=0.04", "--price=memory=0.005")


def main():
    saved = json.dumps(incidents.listed(incidents.a_week(60)))
    html = command("report", "-f-", "-ohtml", f"--now={incidents.NOW.isoformat()}", *FLAGS, input=saved, check=True)
    with browser.chromium() as chromium:
        page = chromium.new_page(viewport={"width": 1100, "height": 1080})
        page.set_content(html.stdout)
        page.screenshot(path=ROOT / "docs/report.png")


if __name__ == "__main__":
    main()
