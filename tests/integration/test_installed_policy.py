"""The reading commands find the chart's ConfigMap, and no other."""

import json

import pytest

import lastcall as library
from tests.support import accounts
from tests.support.policies import rule
from tests.support.recorded import BAD_IMAGE, HEALTHY, STUCK, replay
from tests.support.waiting import eventually

NO_GATE = {"admission": {"gate": False}, "allowUngated": True}
ROLES = ("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")


@pytest.fixture
def publish(cluster, helm, stack):
    """What the commands read of a release, with no controller. Returns its namespace."""

    def publish(kinds=("ConfigMap", *ROLES), **values):
        home = cluster.new_namespace().namespace
        objects = helm.render(home, **NO_GATE, history={"installDefinition": False}, **values)
        text = "\n".join(json.dumps(it) for it in objects if it["kind"] in kinds)
        cluster.kubectl("create", "-f-", input=text)
        stack.callback(cluster.kubectl, "delete", "-f-", input=text)
        return home

    return publish


def teams_policy(api, **settings):
    profile = {"name": "team", "match": {"namespaces": [api.namespace]}, "settings": settings}
    return {"profiles": [profile], "rules": [rule("TooLong", "warn", running={})]}


def test_flags_win_over_the_installed_settings_and_profiles(api, lastcall, kubeconfig, publish, tmp_path):
    replay(api, BAD_IMAGE, age=60), replay(api, HEALTHY, age=60, labels={})
    home = publish(
        selector="team=ml",
        policy={"imagePullGrace": "1s"},
        extraArgs=["--stuck-after", "0s", "--webhook-url=https://127.0.0.1/S3CR3T"],
        extraEnv=[{"name": "LASTCALL_DRAIN", "value": "7s"}],
        policyFile=teams_policy(api, imagePullGrace="1h"),
    )

    def explained(*flags):
        result = lastcall("explain", BAD_IMAGE, "-ojson", *flags)
        assert (result.returncode, result.stderr) == (0, "")
        return [json.loads(result.stdout)[0][key] for key in ("profile", "verdict")]

    assert explained() == explained(f"--installation={home}/lastcall") == ["team", "active"]
    assert explained("--image-pull-grace=1s") == ["team", "failed"]
    assert explained("--installation=none") == [None, "active"]
    (other := tmp_path / "other.yaml").write_text("{apiVersion: lastcall/v1, kind: Policy}")
    assert explained(f"--policy-file={other}") == [None, "failed"]
    table = lastcall("explain", BAD_IMAGE, replay(api, STUCK, age=60)["metadata"]["name"]).stdout
    assert ("if it had the label team=ml" in table, "lastcall/enabled" in table) == (True, False)
    api.delete(f"pods/{STUCK}", gracePeriodSeconds=0)
    assert [lastcall("audit", "--exit-code", *it).returncode for it in ([], ["--stuck-after=1h"])] == [3, 0]
    assert lastcall("wait", HEALTHY, "--fail-on-stuck").stderr.startswith(f"lastcall: pod/{HEALTHY} is stuck (TooLong)")
    assert {it.finding for it in library.audit(kubeconfig=kubeconfig)} == {"Image", "TooLong"}
    assert library.audit(kubeconfig=kubeconfig, policy=library.Policy()) == []
    saved = json.dumps(api.list("pods"))
    flags = [[], [f"--installation={home}/lastcall"]]
    assert [lastcall("audit", "-f-", "--exit-code", *it, input=saved).returncode for it in flags] == [0, 3]
    assert lastcall("audit", f"--installation={home}/absent").returncode == 1
    stated = api.within(home).get("configmaps/lastcall-policy")["data"]["installation.json"]
    assert (json.loads(stated)["settings"]["drain"], "S3CR3T" in stated) == ("7s", False)


def test_a_team_is_told_that_it_gets_the_defaults_until_everyone_may_read(cluster, api, lastcall, publish, tmp_path):
    replay(api, HEALTHY, age=3600)
    user = {"token": accounts.create(api, "team")}
    team = f"--kubeconfig={cluster.write_kubeconfig(tmp_path / 'team', user=user, namespace=api.namespace)}"
    publish(policyFile=teams_policy(api, stuckAfter="0s"))
    before = lastcall("audit", "--exit-code", team)

    # The older one is now seen too, but only this one can be shown to be real.
    home = publish(policyFile=teams_policy(api, stuckAfter="0s"), rbac={"everyoneReadsPolicy": True})

    assert (before.returncode, before.stderr.count("assuming the defaults")) == (0, 1)
    assert f"judging as {home}/lastcall does" in eventually(
        lambda: (it := lastcall("audit", team)).stdout.count("TooLong") and it.stderr
    )


def test_a_config_map_that_anybody_could_have_made_is_not_believed(api, lastcall, publish):
    replay(api, "unknown-second-container", age=3600)
    publish(["ConfigMap"], policy={"sidecars": ["upload"]})

    result = lastcall("wait", "unknown-second-container", "--timeout=0")

    assert result.returncode == 3
    assert "lacks the chart's role" in result.stderr


def test_a_namespaced_installation_s_policy_holds_only_where_it_watches(cluster, api, lastcall, publish, stack):
    other = cluster.new_namespace()
    stack.callback(other.delete, "pods", gracePeriodSeconds=0)
    for each in (api, other):
        replay(each, HEALTHY, age=3600, labels={"of": api.namespace})
    publish(namespaces=[api.namespace], dryRun=True, policyFile=teams_policy(api, stuckAfter="0s"))

    pods = json.loads(lastcall("explain", "-A", "-l", f"of={api.namespace}", "-ojson").stdout)

    assert {it["namespace"]: (it["finding"], it["dryRun"]) for it in pods} == {
        api.namespace: ("TooLong", True),
        other.namespace: (None, False),
    }
