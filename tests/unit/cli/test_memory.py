"""Saved input under a cap on memory."""

import json
import resource
import sys

import pytest
import yaml

from tests.support import recorded
from tests.support.replica import command

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")


def capped(mebibytes, *arguments):
    return command(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (mebibytes << 20,) * 2))


@pytest.mark.parametrize("output", ["json", "table"])
def test_wherever_memory_runs_out_there_is_one_line_and_exit_2(tmp_path, output):
    pod = {"metadata": {"name": "p"}, "spec": {"containers": [{"name": "c"}]}}
    (file := tmp_path / "pods.json").write_text(json.dumps([pod] * 40_000))

    answers = [capped(cap, "explain", "-f", file, "-o", output) for cap in (*range(60, 110, 12), 1000)]

    assert (answers[0].returncode, answers[-1].returncode) == (2, 0)
    for answer in filter(lambda it: it.returncode, answers):
        assert (answer.returncode, answer.stderr.count("\n")) == (2, 1), answer.stderr
        assert "needs more memory" in answer.stderr


def test_a_yaml_list_takes_little_more_than_its_size(tmp_path):
    item = yaml.safe_dump([recorded.load(recorded.HEALTHY)])
    (file := tmp_path / "pods.yaml").write_text(f"items:\n{item * 4000}kind: List\n")

    assert len(json.loads(capped(200, "explain", "-f", file, "-o", "json").stdout)) == 4000
