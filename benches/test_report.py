"""How the cost of a report grows with its incidents."""

import json
import statistics

from benches.test_commands import run
from tests.support.incidents import NOW, a_week, listed
from tests.support.replica import LASTCALL


def test_a_report(stopwatch, size, results, tmp_path):
    few, many, output = size(10_000, 10), size(100_000, 100), tmp_path / "report.html"
    for count in (few, many):
        (tmp_path / f"{count}.json").write_text(json.dumps(listed(a_week(count))))

    def report(count):
        file = tmp_path / f"{count}.json"
        cost = run(output, LASTCALL, "report", "-f", file, "-ohtml", "--price=cpu=0.04", f"--now={NOW.isoformat()}")
        assert f"<dt>Incidents</dt><dd>{count:,}</dd>" in output.read_text()
        return cost.cpu

    small, large = zip(*((report(few), report(many)) for _ in range(size(3, 1))), strict=True)
    small, large = statistics.median(small), stopwatch.record(large)
    measure = f"Growth of the CPU for `report -o html` from {few:,} to {many:,} incidents"
    results.limit(measure, large / small, "times", at_most=12, detail=f" ({small:.2f} s and {large:.1f} s)")
