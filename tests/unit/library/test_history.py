"""`history` and `report` on saved incidents."""

import csv
import json
import pickle
from datetime import timedelta

import pytest
import yaml

import lastcall
from tests.support import recorded
from tests.support.incidents import GIB, GPU, NOW, a_week, incident, listed
from tests.support.replica import command


def run(name, incidents, *flags, check=True):
    saved = json.dumps(listed(incidents))
    return command(name, "-f-", f"--now={NOW.isoformat()}", *flags, input=saved, check=check)


def hours(incidents, resource="cpu", **options):
    report = lastcall.report(listed(incidents), now=NOW, **options)
    return {row.group: round(row.hours.get(resource, 0), 6) for row in report.rows}


def test_history_has_the_keys_of_an_audit_and_the_latest_first():
    saved = [incident("old", began=50), incident("new", ending="open"), incident("too-old", began=200)]
    rows = json.loads(run("history", saved, "-ojson").stdout)
    assert [(it["name"], it["until"], it["ending"]) for it in rows] == [
        ("new", None, "open"),
        ("old", "2027-01-13T11:00:00Z", "recovered"),
    ]
    (stuck, *_) = lastcall.audit(recorded.FINDINGS, now=recorded.LATER)
    assert stuck.to_dict().keys() < rows[0].keys()

    found = lastcall.history("job/too-old", objects=listed(saved), since=timedelta(days=9), now=NOW)
    assert [it.name for it in pickle.loads(pickle.dumps(found))] == ["too-old"]
    assert yaml.safe_load(run("history", saved, "job", "old", "-oyaml").stdout) == rows[1:]
    assert len(run("history", saved).stdout.split("\n\n")[0].splitlines()) == 3


def test_every_grouping_adds_up_to_the_same_hours():
    week = list(a_week(300))
    expected = sum(it["seconds"].get(GPU, 0) for each in week for it in each["spec"]["usage"]) / 3600
    for by in ("namespace", "finding", "node", "workload", "label:team", "label:absent"):
        found = hours(week, GPU, by=by)
        assert sum(found.values()) == pytest.approx(expected)
        assert list(found.values()) == sorted(found.values(), reverse=True)
    assert hours(week, GPU, by="label:team") == hours(week, GPU)
    assert hours(week, selector="team=ci").keys() == hours(week, namespace="ci").keys() == {"ci"}


def test_only_the_hours_within_the_period_count():
    assert hours([incident("across", began=10, hours=8)], since="4h") == {"batch": 4}


def test_an_open_incident_goes_on_to_the_present_unless_nobody_has_renewed_it():
    assert hours([incident("renewed", began=2, hours=1.75, ending="open")]) == {"batch": 4}
    assert hours([incident("abandoned", began=100, hours=1, ending="open")]) == {"batch": 2}


def test_a_dry_run_beside_the_real_installation_doubles_nothing():
    real, dry = incident("train"), incident("train", hours=1.5, ending="wouldEnd", dryRun=True)
    dry["metadata"]["name"] = "train-dry"
    (row,) = lastcall.report(listed([dry, real]), now=NOW).rows
    assert (row.incidents, row.hours, row.endings) == (1, {"cpu": 3}, {"recovered": 1, "wouldEnd": 1})


def test_prices_are_by_the_core_and_the_gib_and_the_rest_is_unpriced():
    saved = [
        incident("wide", held={"cpu": 100, "memory": 10 * GIB}, namespace="data"),
        incident("deep", held={GPU: 1}, namespace="ml", ending="ended", freed={GPU: 1}),
    ]
    rows = json.loads(run("report", saved, "-ojson", "--price=cpu=0.5", "--price=memory=0.1").stdout)
    assert [(it["group"], it["hours"], it["cost"], it["unpriced"], it["freed"]) for it in rows] == [
        ("data", {"cpu": 100, "memory": 10}, 51, [], {}),
        ("ml", {GPU: 1}, 0, [GPU], {GPU: 1}),
    ]
    assert "cost" not in json.loads(run("report", saved, "-ojson").stdout)[0]
    table = run("report", saved, "--price=cpu=0.5").stdout
    assert table.splitlines()[2].split() == ["ml", "1", "1", "-", "-", "unpriced"]
    assert f"as unpriced: memory, {GPU}." in table


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("--price=cpu", "RESOURCE=PER_HOUR"),
        ("--price=cpu=$1", "RESOURCE=PER_HOUR"),
        ("--price=cpu=nan", "must be a number from 0"),
        ("--price=cpu=-1", "must be a number from 0"),
        ("--price=gpu=2", "such as nvidia.com/gpu"),
        ("--by=team", "label:KEY"),
        ("--by=label:", "does not name a label"),
        ("--by=label:a b", "does not name a label"),
        ("--since=week", "such as 7d"),
        ("--since=7", "such as 7d"),
        ("--since=0d", "more than 0"),
        ("--since=99999d", "at most"),
    ],
)
def test_a_bad_price_label_or_period_is_named(flag, complaint):
    done = run("report", [incident("a")], flag, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr


def test_the_functions_name_a_wrong_type():
    for options in ({"prices": ["cpu=1"]}, {"prices": {"cpu": "1"}}, {"since": 7}, {"by": None}):
        with pytest.raises(TypeError, match="must be"):
            lastcall.report(listed([incident("a")]), **options)


def test_text_stays_text_in_a_spreadsheet_and_a_terminal():
    names = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "a;=1", 'a"\n=1,\x1b[2J']
    saved = [incident(f"a{n}", labels={"team": it}, held={it: 1}, message=it) for n, it in enumerate(names)]
    text = run("report", saved, "-ocsv", "--by=label:team", "--price=cpu=1").stdout
    rows = list(csv.reader(text.splitlines()))
    assert (len(rows), len(set(map(len, rows)))) == (len(names) + 1, 1)
    parts = [part for row in rows for cell in row for part in cell.split(";")]
    assert [it for it in parts if it.lstrip().startswith(tuple("=+-@"))] == []
    assert "\x1b" not in text + run("report", saved, "--by=label:team").stdout + run("history", saved, "-owide").stdout


def test_one_unreadable_incident_leaves_the_others():
    faults = [{"since": "yesterday"}, {"held": {"cpu": -1}}, {"until": "2001-01-01T00:00:00Z"}, {"finding": ""}]
    done = run(
        "report",
        [incident("good"), *(incident(f"bad-{n}", **it) for n, it in enumerate(faults))],
        "-ojson",
        check=False,
    )
    assert (done.returncode, json.loads(done.stdout)[0]["incidents"]) == (2, 1)
    assert "cannot read incident batch/bad-0: expected an RFC 3339 time" in done.stderr


def test_a_report_says_how_many_were_dropped_in_its_days():
    carrier = incident("a") | {"dropped": {"2027-01-01": 500, "2027-01-14": 7}}
    assert lastcall.report(listed([carrier]), now=NOW).dropped == 7
    assert "7 incidents were dropped" in run("report", [carrier]).stdout
    assert "7 incidents were dropped" in run("report", [carrier], "-ocsv").stderr


@pytest.mark.parametrize(
    "file", sorted(recorded.FINDINGS.with_name("workloads").glob("*.json")), ids=lambda it: it.stem
)
def test_with_no_history_a_report_has_what_an_audit_has(file):
    now = recorded.LATER + timedelta(days=30)
    report, stuck = lastcall.report(file, now=now, since="3000d"), lastcall.audit(file, now=now)
    assert report.is_of_the_present
    assert {(it.target, it.finding) for it in report.incidents} == {(it.target, it.finding) for it in stuck}
    assert report.total.hours.get("cpu", 0) == pytest.approx(sum(it.held_hours.get("cpu", 0) for it in stuck))


def test_explain_gives_the_cause_of_a_job_that_is_gone():
    verdict = {"pod": "train-0", "reason": "OOMKilled", "message": "It ran out of memory.", "byLastcall": True}
    saved = [incident("train", ending="ended", verdict=verdict)]
    for name in ("job/train", "train-0"):
        assert "It ran out of memory." in run("explain", saved, name).stdout
    assert run("explain", saved, "job/other", check=False).returncode == 2


def test_the_first_format_is_read_whole():
    found = lastcall.history(objects=recorded.RELEASED / "incidents.yaml", since="3000d", now=NOW)
    assert {it.name: (it.finding, it.ending) for it in found} == {
        "recovers": ("Start", "recovered"),
        "is-ended": ("Image", "ended"),
        "is-deleted": ("Start", "deleted"),
        "is-tried": ("Image", "wouldEnd"),
    }
    assert all(it.held_hours["cpu"] > 0 and it.labels["team"] == "ml" for it in found)
