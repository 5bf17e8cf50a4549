"""Collects figures beside their targets, and writes them as a table and a chart."""

import os
import platform
import re
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Row:
    measure: str
    found: str
    target: str
    met: bool
    ratio: tuple[float, float] | None = None


@dataclass
class Results:
    rows: list[Row] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def ratio(self, measure, ours, peer, theirs, unit, *, at_least):
        """For a cost, where less is better."""
        ratio = theirs / max(ours, 1e-9)
        found = f"{_figure(ours)} {unit} against {_figure(theirs)}: {_figure(ratio)} times less"
        self.rows.append(
            Row(f"{measure}, against {peer}", found, f"{at_least:g} times less", ratio >= at_least, (ratio, at_least))
        )

    def limit(self, measure, found, unit, *, at_most, detail=""):
        self.rows.append(
            Row(measure, f"{_figure(found)} {unit}{detail}", f"at most {at_most:g} {unit}", found <= at_most)
        )

    def limit_added(self, measure, ours, without, unit, *, at_most):
        detail = f" ({_figure(ours)} {unit} against {_figure(without)})"
        self.limit(measure, (ours / max(without, 1e-9) - 1) * 100, "%", at_most=at_most, detail=detail)

    def write(self, folder):
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        processor = model[1] if model else platform.machine()
        lines = [
            f"{os.cpu_count()} cores of {processor}, Python {platform.python_version()}",
            "",
            "| Measure | Found | Target | |",
            "| --- | --- | --- | --- |",
            *(f"| {it.measure} | {it.found} | {it.target} | {'met' if it.met else '**missed**'} |" for it in self.rows),
            *self.notices,
        ]
        folder.mkdir(exist_ok=True)
        (folder / "results.md").write_text("\n".join(lines) + "\n")
        self._draw(folder / "benchmarks.svg")
        return "\n".join(lines)

    def _draw(self, file):
        from matplotlib import rcParams
        from matplotlib.figure import Figure

        rows = [row for row in reversed(self.rows) if row.ratio]
        rcParams["svg.fonttype"] = "none"
        figure = Figure(figsize=(11, 1.2 + 0.35 * len(rows)), layout="constrained")
        axes, names = figure.subplots(), [row.measure for row in rows]
        axes.barh(names, [row.ratio[0] for row in rows], color=["#2a7ab0" if row.met else "#c8553d" for row in rows])
        axes.scatter([row.ratio[1] for row in rows], names, marker="|", s=260, color="black", label="target", zorder=3)
        axes.set(xscale="log", xlim=(0.5, None), xlabel="times less than the peer (a red bar misses its target)")
        axes.legend(loc="lower right")
        figure.savefig(file, metadata={"Date": None, "Creator": None})


def _figure(number):
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
