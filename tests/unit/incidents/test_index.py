import json

from lastcall import _core
from lastcall.incidents.index import IncidentIndex, Place
from lastcall.incidents.settings import HistorySettings
from tests.support.incidents import HOUR, NOW, incident, listed

AT = NOW.timestamp()


def index(*incidents, retention=720 * HOUR, limit=99, namespace_limit=99):
    index = IncidentIndex(HistorySettings(retention, limit, namespace_limit), "lastcall/lastcall")
    for it in stored(*incidents):
        index.add(it)
    return index


def stored(*incidents):
    return _core.Incident.read_all(json.dumps(listed(incidents)).encode())


def test_whoever_has_the_most_gives_way_but_never_with_an_open_or_a_fresh_incident():
    schedule = {"apiVersion": "batch/v1", "kind": "CronJob", "name": "minutely"}
    runs = [incident(f"run-{it}", began=it, workload=schedule) for it in (5, 4)]
    full = index(incident("oldest", began=99), *runs, incident("theirs", began=200, namespace="b"), limit=4)
    assert not full.has_room(Place("c", "new"))
    assert full.has_room(Place("batch", "oldest"))
    assert full.to_make_room("c", AT) == Place("batch", "run-5")

    busy = index(incident("open", began=99, ending="open"), incident("fresh", began=1.5), namespace_limit=2)
    assert busy.to_make_room("batch", AT) is None
    assert busy.has_room(Place("b", "new"))


def test_the_tally_counts_each_once_and_outlives_the_incident_that_carries_it():
    it = index(incident("carrier", began=30) | {"dropped": {"2027-01-14": 5, "2020-01-01": 9}}, incident("other"))
    lost, late = stored(incident("lost"), incident("late"))
    assert [it.drop(lost), it.drop(lost), it.drop(late)] == [True, False, True]
    it.add(late)
    it.evict(Place("batch", "carrier"))
    assert it.unwritten_tallies(AT) == [(Place("batch", "other"), {"2027-01-14": 6, "2027-01-15": 1})]


def test_another_installations_incidents_expire_by_its_own_retention():
    theirs = {"installation": "other/lastcall", "began": 50}
    it = index(
        incident("ours", began=50),
        incident("open", began=0.5, hours=0.4, ending="open"),
        incident("kept", expires="2027-02-01T00:00:00Z", **theirs),
        incident("abandoned", expires="2027-01-15T00:00:00Z", **theirs),
        retention=1,
    )
    assert {place.name for place in it.expired(AT)} == {"ours", "abandoned"}
