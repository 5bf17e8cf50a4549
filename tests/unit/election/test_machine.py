import pytest

from lastcall import InputError
from lastcall.election.machine import Election, Record
from lastcall.election.timings import Timings
from tests.support.simulation import Simulation

TIMINGS = Timings(15, 10, 4)
RELEASED = Record("", 1, 3)


def holding(record=RELEASED, at=0.0):
    election = Election("me", TIMINGS)
    election.observe(record, at)
    at = election.write_at
    election.accepted(election.claim(at, "stamp"), at, at)
    return election


def test_never_two_replicas_act_at_once_in_10_000_schedules():
    runs = [(run.overlap, len(run.leaders)) for run in (Simulation(seed, TIMINGS).run() for seed in range(10_000))]

    assert [seed for seed, (overlap, _) in enumerate(runs) if overlap] == []
    assert sum(leaders > 1 for _, leaders in runs) > 3000, "the schedules do make leaders change"


def test_the_simulation_catches_an_election_with_no_quiet_period(monkeypatch):
    monkeypatch.setattr(Timings, "quiet_period", 0.0)

    assert any(Simulation(seed, TIMINGS).run().overlap for seed in range(2000))


def test_a_released_lease_is_taken_and_acted_on_at_once():
    election = holding()

    assert (election.allowance(0), election.record.transitions, election.record.duration) == (10, 4, 15)


def test_a_held_lease_expires_by_its_own_duration_from_its_last_change():
    election = Election("me", TIMINGS)
    for now, renewed in ((0, "a"), (5, "b"), (9, "b")):
        election.observe(Record("other", 40, renewed=renewed), now)

    assert (election.write_at, election.safe_at) == (45, 45)


def test_a_new_lease_is_held_at_once_but_acted_on_later_even_by_a_successor():
    creator = holding(None)
    successor = holding(creator.resign(4, "stamp"), at=4)

    assert (creator.record.transitions, successor.allowance(10.9)) == (0, 0)
    assert successor.allowance(11) > 0


def test_a_late_answer_does_not_bring_a_lost_lease_back():
    election = holding()
    claim = election.claim(9, "later")

    election.accepted(claim, 9, 10.1)

    assert (election.allowance(10.1), bool(election.lost)) == (0, True)


@pytest.mark.parametrize(
    ("timings", "flag"),
    [((10, 10, 2), "lease-duration"), ((15, 2.4, 2), "renew-deadline"), ((15, 10, 0), "retry-period")],
)
def test_bad_timings_name_the_flag(timings, flag):
    with pytest.raises(InputError, match=f"^--leader-elect-{flag}"):
        Timings(*timings)
