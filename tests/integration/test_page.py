"""`lastcall report -o html` in real Chromium. The screenshots are left in the tests' temporary folders."""

import json

import pytest

from tests.support import browser
from tests.support.incidents import GPU, NOW, a_week, incident, listed
from tests.support.replica import command

MARKUP = "</script></style></td>\"'><img src=x onerror=alert(1)><script>alert(2)</script><b id=planted>{{7*7}}\u202e"
PHONE, DESK = {"width": 360, "height": 740}, {"width": 1200, "height": 900}


@pytest.fixture(scope="module")
def chromium(cluster):
    with cluster.host.online():
        browser.tools.chromium()
    with browser.chromium() as it:
        yield it


@pytest.fixture
def open_page(chromium, tmp_path, stack):
    mishaps = []

    def open_page(incidents, *flags, viewport=DESK, **options):
        file, saved = tmp_path / "report.html", json.dumps(listed(incidents))
        file.write_text(
            command("report", "-f-", "-ohtml", f"--now={NOW.isoformat()}", *flags, input=saved, check=True).stdout
        )
        page = stack.enter_context(chromium.new_context(viewport=viewport, **options)).new_page()
        page.set_default_timeout(120_000)
        page.on("request", lambda it: it.url == file.as_uri() or mishaps.append(it.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda it: mishaps.append(str(it)))
        page.goto(file.as_uri())
        page.screenshot(path=tmp_path / f"{len([*tmp_path.glob('*.png')])}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
        return page

    yield open_page
    assert mishaps == []


def rows(page):
    return page.locator("#incidents tbody tr:visible")


def total(page, name):
    return page.locator(".totals div", has_text=name).locator("dd").inner_text()


def test_an_empty_page_says_what_it_covers(open_page):
    page = open_page([incident("long-ago", began=999)])
    assert "No incidents in this period" in page.inner_text("main")
    assert "opted-in work" in page.inner_text("header")


def test_one_incident_on_a_phone_in_the_dark_and_with_no_scripts(open_page):
    one = [incident("train", hours=1.5, held={GPU: 8, "cpu": 4}) | {"dropped": {"2027-01-15": 3}}]
    page = open_page(one, f"--price={GPU}=2", viewport=PHONE, color_scheme="dark")
    assert (total(page, "Cost"), total(page, "GPU-hours"), total(page, "CPU-hours")) == ("24.00", "12", "6")
    assert "as unpriced: cpu" in page.inner_text("main")
    assert "3 incidents were dropped" in page.inner_text("header")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(16, 20, 27)"

    page.emulate_media(media="print")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert page.locator("figure:visible").count() == 3
    assert rows(open_page(a_week(40), java_script_enabled=False)).count() == 40


def test_ten_thousand_incidents_are_sorted_filtered_and_unfolded_by_keyboard(open_page, tmp_path):
    week = [*a_week(9_999), incident("needle", hours=1 / 60, message="The haystack is elsewhere.")]
    page = open_page(week)
    assert (total(page, "Incidents"), rows(page).count()) == ("10,000", 25)

    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    assert page.locator("figure:visible").get_attribute("class") == "measure-2"
    for key in ["Tab"] * 6 + ["Enter"] * 2:
        page.keyboard.press(key)
    assert page.locator("[aria-sort=ascending]").inner_text() == "Lasted"
    assert "job/needle" in rows(page).first.inner_text()

    page.get_by_role("button", name="Show more").press("Enter")
    assert rows(page).count() == 100
    page.get_by_role("searchbox").fill("HAYSTACK batch")
    assert page.get_by_role("status").inner_text() == "Showing 1 of 1."
    assert "haystack" not in rows(page).inner_text()
    rows(page).locator("summary").press("Enter")
    assert "The haystack is elsewhere." in rows(page).inner_text()
    assert page.pdf(path=tmp_path / "report.pdf").startswith(b"%PDF")


def test_markup_in_every_field_stays_text(open_page):
    owner = dict.fromkeys(("apiVersion", "kind", "name", "uid"), MARKUP)
    verdict = dict.fromkeys(("pod", "reason", "message", "container"), MARKUP) | {"byLastcall": True}
    texts = dict.fromkeys(("finding", "message", "hint", "installation", "namespace"), MARKUP)
    marked = incident(
        MARKUP,
        held={"cpu": 1, MARKUP: 1},
        freed={MARKUP: 1},
        nodes=[MARKUP],
        workload=owner,
        run=owner | {"name": f"run{MARKUP}"},
        labels={"team": MARKUP, MARKUP: MARKUP},
        culprits=[MARKUP],
        verdict=verdict,
        **texts,
    )
    page = open_page([marked], "--by=label:team", "--price=cpu=1", viewport=PHONE)
    rows(page).locator("summary").click()

    assert page.locator("img, #planted").count() == 0
    assert (page.locator("script").count(), "\u202e" in page.content()) == (1, False)
    assert rows(page).inner_text().count(MARKUP.removesuffix("\u202e")) >= 12
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
