import json
import subprocess

import yaml

from tests.support.distribution import ROOT

CHART = ROOT / "deploy/chart"


class HelmError(Exception):
    pass


class Helm:
    def __init__(self, cluster, program):
        self._command = [program, f"--kubeconfig={cluster.kubeconfig}"]

    def __call__(self, *arguments, values=None):
        arguments = [*arguments, "--values=-"] if values else arguments
        result = subprocess.run(
            [*self._command, *arguments], input=json.dumps(values), text=True, capture_output=True, check=False
        )
        if result.returncode:
            raise HelmError(result.stderr)
        return result.stdout

    def render(self, namespace="lastcall", version="1.34.0", **values):
        flags = [f"--namespace={namespace}", f"--kube-version={version}"]
        return list(filter(None, yaml.safe_load_all(self("template", "lastcall", CHART, *flags, values=values))))
