"""What a real Prometheus cannot be made to answer, and what Thanos, Mimir and VictoriaMetrics do differently."""

import asyncio
import contextlib
import json
import ssl
from urllib.parse import parse_qsl

import pytest
from aiohttp import web

import lastcall
from lastcall.signals import source
from tests.cluster.certificates import write_self_signed
from tests.cluster.cluster import free_port
from tests.support.replica import command
from tests.support.series import NOW, running
from tests.support.servers import Server

TOKEN = "s3cret-t0ken"
PODS = [running("quiet"), running("mistaken", mian="main")]


class Fake(Server):
    """Says that every pod in `names` is quiet, unless `spoil` changes that."""

    def __init__(self, spoil=lambda answer, number: None, names=("quiet",), shift=0, tls=None):
        self.requests, self._spoil, self._names, self._shift = [], spoil, names, shift
        super().__init__(tls=tls)

    async def handle(self, request):
        self.requests.append((request.path, request.headers, form := dict(parse_qsl(await request.text()))))
        pods = [{"namespace": "ml", "pod": name} for name in self._names]
        if "time" in form:
            signals = ("Scraped", "Cpu", "Traffic")
            result = [{"metric": pod | {"signal": it}, "value": [1.5, "0.001"]} for it in signals for pod in pods]
        else:
            steps = range(int(form["start"]), int(form["end"]) + 1, int(form["step"]))
            result = [
                {"metric": it | {"signal": "Quiet"}, "values": [[at - self._shift, "1"] for at in steps]} for it in pods
            ]
        answer = {"status": "success", "data": {"result": result}}
        spoilt = self._spoil(answer, len(self.requests))
        if spoilt == "hang":
            await asyncio.Event().wait()
        return spoilt if isinstance(spoilt, web.Response) else web.json_response(answer | (spoilt or {}))


def findings(url, pods=PODS, **settings):
    return {it.finding for it in lastcall.audit(pods, now=NOW, prometheus=lastcall.Prometheus(url, **settings))}


@pytest.mark.parametrize("number", [1, 2])
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (lambda: {"warnings": ["store 10.0.0.7:\nunavailable"]}, "comes with a warning: store 10.0.0.7"),
        (lambda: {"isPartial": True}, "is partial"),
        (lambda: {"status": "error", "error": f"bad token {TOKEN}"}, "bad token ***"),
        (
            lambda: web.json_response({"status": "error", "error": "too many samples"}, status=422),
            "422: too many samples",
        ),
        (lambda: web.Response(status=401, text=f"Bearer {TOKEN}"), "HTTP 401"),
        (lambda: web.Response(status=302, headers={"Location": "/login"}), "HTTP 302"),
        (lambda: web.Response(text="<html>"), "not that of Prometheus' API"),
        (lambda: {"padding": " " * (2 << 20)}, "larger than 1 MiB"),
        (lambda: "hang", "no answer within"),
    ],
)
def test_an_answer_that_is_not_whole_gets_one_line_and_the_other_findings_stand(
    fault, said, number, stack, caplog, monkeypatch, tmp_path
):
    monkeypatch.setattr(source, "MAX_BYTES", 1 << 20)
    monkeypatch.setattr(source, "TIMEOUT", 0.5 if fault() == "hang" else 20)
    (token := tmp_path / "token").write_text(f"{TOKEN}\r\n")
    fake = stack.enter_context(contextlib.closing(Fake(lambda _, its: fault() if its >= number else None)))

    assert findings(fake.url, token_file=token) == {"Misconfigured"}
    (line,) = caplog.messages
    assert (said in line, TOKEN in line, "\n" in line) == (True, False, False), line


def test_a_server_that_is_down_is_named_without_its_password(caplog):
    assert findings(f"http://me:{TOKEN}@127.0.0.1:{(port := free_port())}/") == {"Misconfigured"}
    assert [(f"at 127.0.0.1:{port}" in it, TOKEN in it) for it in caplog.messages] == [(True, False)]


def test_without_the_past_a_finding_is_only_dated_later(stack, caplog):
    fake = stack.enter_context(
        contextlib.closing(Fake(lambda _, number: web.Response(status=503) if number == 3 else None))
    )

    assert findings(fake.url) == {"Misconfigured", "Idle"}
    assert "may have been idle for longer" in caplog.text


def test_a_front_end_gets_its_prefix_and_tenant_and_may_align_the_steps(stack, caplog, tmp_path):
    remarks = {"infos": ["fine"], "warnings": ["PromQL info: metric might not be a counter"], "isPartial": False}
    fake = stack.enter_context(contextlib.closing(Fake(lambda *_: remarks, shift=41)))
    (token := tmp_path / "token").write_text(TOKEN)

    assert findings(f"{fake.url}/prometheus/", headers={"X-Scope-OrgID": "ml"}, token_file=token) == {
        "Misconfigured",
        "Idle",
    }
    assert not caplog.messages
    for path, headers, form in fake.requests:
        assert path.startswith("/prometheus/api/v1/query")
        assert (headers["X-Scope-OrgID"], headers["Authorization"]) == ("ml", f"Bearer {TOKEN}")
        assert (form["partial_response"], form["deny_partial_response"], form["nocache"]) == ("false", "1", "1")


def test_a_private_certificate_is_trusted_only_with_its_ca(stack, caplog, tmp_path):
    write_self_signed(certificate := tmp_path / "tls.crt", key := tmp_path / "tls.key", ["127.0.0.1"])
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    fake = stack.enter_context(contextlib.closing(Fake(tls=tls)))

    assert findings(fake.url) == {"Misconfigured"}
    assert "certificate verify failed" in caplog.text
    assert findings(fake.url, ca_file=certificate) == {"Misconfigured", "Idle"}


def test_the_queries_stay_few_and_short_for_many_pods(stack):
    names = [f"{number * 2654435761:x}-worker" for number in range(300)]
    fake = stack.enter_context(contextlib.closing(Fake(names=names)))

    assert len(lastcall.audit([*map(running, names)], now=NOW, prometheus=fake.url)) == len(names)
    assert [len(form["query"]) < 16384 for *_, form in fake.requests] == [True] * 3


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["url=prometheus:9090"], "must be an http or https URL"),
        (["url=http://127.0.0.1:1", "matcher=cluster"], "is not a label matcher"),
        (["url=http://127.0.0.1:1", 'matcher=a=b"} or x{'], "is not a label matcher"),
        (["url=http://127.0.0.1:1", f"header={TOKEN}"], "NAME=VALUE"),
        (["url=http://127.0.0.1:1", "token-file=/nowhere"], "cannot read"),
        (["url=http://127.0.0.1:1", "ca-file=/nowhere"], "as certificates"),
        (["url=service://monitoring/prometheus:9090", "ca-file=ca.crt"], "takes no CA"),
        (["matcher=a=b"], "need --prometheus-url"),
    ],
)
def test_a_mistake_is_named(flags, said):
    result = command("audit", "-f-", *(f"--prometheus-{it}" for it in flags), input=json.dumps(PODS))

    assert (result.returncode, said in result.stderr, TOKEN in result.stderr) == (2, True, False), result.stderr
