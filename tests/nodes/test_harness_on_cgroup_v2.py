"""The harness itself on a machine with only cgroup v2, as most contributors' are."""

import contextlib
import re
import sys

import pytest

from tests.cluster import tools, vm
from tests.cluster.host import Host
from tests.support.distribution import ROOT
from tests.support.waiting import eventually

INNER = "tests/e2e/test_agent.py::test_a_hidden_worker_flushes_and_its_neighbour_is_untouched[own PIDs]"


@pytest.mark.timeout(1800)
def test_a_test_on_the_real_kubelet_passes_in_the_guest():
    tools.kubernetes()  # The guest has no network to fetch it over.
    script = f"""
        mount -t tmpfs tmpfs /mnt
        cd {ROOT}
        TMPDIR=/mnt TEST_SLOWNESS=10 {sys.executable} -m pytest -q --timeout=1500 '{INNER}'
        echo "pytest exited $?, leaving $(find /sys/fs/cgroup -name 'lastcall*' | wc -l) cgroups"
    """
    with contextlib.closing(Host(tools.node()[0], sealed=True)) as host:
        guest = vm.Guest(host, host.folder, script)

        last_words = eventually(
            lambda: re.search("pytest exited .* cgroups", guest.qemu.output()), 1700, guest.qemu.output
        )

        assert last_words[0] == "pytest exited 0, leaving 0 cgroups", guest.qemu.output()[-8000:]
