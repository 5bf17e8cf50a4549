"""`lastcall report -o html`: one file, which loads nothing."""

import base64
import hashlib
from importlib.resources import files

import jinja2
from markupsafe import Markup

from lastcall import _core
from lastcall.cli.render import costs as words
from lastcall.cli.render import incidents
from lastcall.cli.render.figures import number
from lastcall.cli.render.page.chart import charts
from lastcall.cli.render.terminal import count
from lastcall.library import costs
from lastcall.library.report import Report

_MOST_INCIDENTS = 10_000
_MOST_GROUPS = 8
_LONGEST_TEXT = 4096


def page(report: Report, *, unreadable: int = 0) -> str:
    style, script, template = (
        files(__name__).joinpath(f"page.{it}").read_text("utf-8") for it in ("css", "js", "html")
    )
    environment = jinja2.Environment(
        autoescape=True, finalize=_as_text, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(number=_number, money=words.money, cost=words.cost_of, amounts=words.in_words, of=count)
    prices, team = report.prices, report.by if report.by.startswith("label:") else "namespace"
    titles = {team: "Teams", "workload": "Workloads", "node": "Nodes", "finding": "Causes"}
    ranked = ((costs.dearness(it.hours, prices), it) for it in report.shares)
    dearest = sorted(ranked, key=lambda it: it[0], reverse=True)[:_MOST_INCIDENTS]
    return environment.from_string(template).render(
        report=report,
        charts=charts(report),
        rankings=[(title, by, _ranking(report, by)) for by, title in titles.items()],
        incidents=[
            (it.incident, incidents.lasted(it.incident, report.until), it.hours, *worth[:2]) for worth, it in dearest
        ],
        endings=words.ENDINGS,
        dropped=incidents.dropped(report.dropped),
        unreadable=unreadable,
        version=_core.__version__,
        style=Markup(style),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )


def _number(amount: float) -> str:
    """A page has more room than a terminal."""
    return f"{amount:,.0f}" if 1000 <= amount < 1e9 else number(amount)


def _as_text(value: object) -> object:
    """Escaping follows. This is for the characters that would reorder what a person reads."""
    return _core.inert(value[:_LONGEST_TEXT]) if type(value) is str else value


def _ranking(report: Report, by: str) -> tuple[list[tuple[costs.Group, float]], int]:
    """The dearest groups, each with its part of the first's, and how many others there are."""
    groups = report.rows if by == report.by else costs.grouped(report.shares, by, report.prices)
    worths = [costs.dearness(it.hours, report.prices) for it in groups[:_MOST_GROUPS]]
    measure = next((place for place, worth in enumerate(worths[0]) if worth), None) if worths else None
    parts = [0.0 if measure is None else it[measure] / worths[0][measure] for it in worths]
    return list(zip(groups, parts, strict=False)), len(groups) - len(parts)
