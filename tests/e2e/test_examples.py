"""The Jobs that the manual offers for pasting end as it says."""

import re

from tests.cluster import images
from tests.support.distribution import ROOT
from tests.support.objects import condition, holds, pods_of
from tests.support.waiting import eventually

OUTCOMES = {
    "sidecar": ("Complete", "Completed"),
    "steps": ("Failed", "ContainerFailed"),
    "no-secret": ("Failed", "CreateContainerFailed"),
    "bad-image": ("Failed", "InvalidImageName"),
    "hang": ("Failed", "Hung"),
}


def test_each_job_ends_with_one_pod_and_its_outcome(cluster, api, start, start_agent):
    start()
    start_agent("--detect-hangs")
    page = (ROOT / "docs/examples.md").read_text().replace("busybox:1.37", images.BUSYBOX)
    for manifest in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL):
        cluster.kubectl("apply", "--namespace", api.namespace, "-f", "-", input=manifest)

    def outcome(name):
        end = eventually(lambda: [it for it in ("Complete", "Failed") if holds(api.get(f"jobs/{name}"), it)], 120, name)
        (pod,) = pods_of(api, name)
        return end[0], condition(pod, "lastcall/Finished")["reason"]

    assert {name: outcome(name) for name in (job["metadata"]["name"] for job in api.list("jobs"))} == OUTCOMES
