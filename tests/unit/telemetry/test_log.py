import json
import logging

from hypothesis import given
from hypothesis import strategies as st

from lastcall.telemetry.log import Formatter


def render(level, message, fields, *, as_json):
    return Formatter(as_json=as_json).format(
        logging.makeLogRecord({"levelname": level.upper(), "msg": message, "fields": fields})
    )


@given(st.text(), st.text())
def test_any_text_stays_on_its_own_line(message, value):
    text, as_json = (render("info", message, {"key": value}, as_json=it) for it in (False, True))

    assert len(text.splitlines()) == len(as_json.splitlines()) == 1
    assert "\x1b" not in text + as_json
    assert json.loads(as_json)["key"] == value


def test_a_value_cannot_forge_a_field():
    assert render("info", "m", {"a": 'x" b="y', "c": None}, as_json=False).endswith(r' INFO m a="x\" b=\"y"')
