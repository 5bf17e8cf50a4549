"""What the chart renders, held against the real API server and the real flags."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from lastcall import _core
from lastcall.cli import lastcall
from lastcall.telemetry import metrics
from tests.cluster.api import Api, RefusedError
from tests.support import accounts, policies, prometheus
from tests.support.distribution import ROOT
from tests.support.helm import HelmError
from tests.support.recorded import BAD_IMAGE, FAILING, HEALTHY, replay
from tests.support.waiting import eventually

EVERYTHING = {
    "agent": {"enabled": True, "detectHangs": True},
    "policy": {
        "progressPattern": "^step: [0-9]+ #",
        "sidecars": ["log-*"],
        "failFast": True,
        "nativeSidecars": True,
        "drain": "1s",
        "finishBy": "signal",
        "maxFailuresPerMinute": 2_000_000,
    },
    "webhooks": {
        "secretName": "hooks",
        "failuresOnly": True,
        "stuck": True,
        "sign": True,
        "bearerToken": True,
        "logTail": 5,
    },
    "monitoring": {"serviceMonitor": True, "alerts": True, "dashboard": True, "labels": {"release": "prometheus"}},
    "policyFile": policies.shipped("recommended"),
    "excludeNamespaces": [],
    "selector": "",
    "clusterName": "eu west",
    "prometheus": {
        "url": "https://mimir.example/prometheus",
        "matcher": 'cluster="eu west"',
        "headers": {"X-Scope-OrgID": "ml"},
        "tokenSecret": "mimir",
        "caConfigMap": "authority",
    },
    "extraEnv": [{"name": "A", "value": "b"}],
    "tolerations": [{"operator": "Exists"}],
}


REVIEWED = {
    "global": {"imageRegistry": "mirror.example/team"},
    "image": {"repository": "registry.example:5000/tools/lastcall", "digest": f"sha256:{'a' * 64}"},
    "nameOverride": "closer",
    "fullnameOverride": "batch-closer",
    "commonLabels": {"owner": "platform"},
    "podLabels": {"tier": "infra", "app.kubernetes.io/component": "mine"},
    "serviceAccount": {"name": "ours", "annotations": {"a": "b"}},
    "networkPolicy": {"enabled": True, "metricsFrom": [{"namespaceSelector": {"matchLabels": {"a": "b"}}}]},
    "podSecurityContext": {"fsGroup": 7, "runAsNonRoot": False},
    "securityContext": {"readOnlyRootFilesystem": False},
    "extraVolumes": [{"name": "extra", "emptyDir": {}}],
    "extraVolumeMounts": [{"name": "extra", "mountPath": "/extra"}],
    "topologySpreadConstraints": [{"topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
    "webhooks": {"secretName": "hooks", "caConfigMap": "authority"},
    "priorityClassName": "high",
    "agent": {
        "enabled": True,
        "detectHangs": True,
        "priorityClassName": "higher",
        "serviceAccount": {"create": False, "name": "theirs"},
    },
}


NO_POLICY = {"admissionPolicy": {"enabled": False}, "allowUngated": True}
TOO_OLD = {"version": "1.29.4", "allowUngated": True}


def kinds(objects):
    return {it["kind"] for it in objects}


def rights(objects, *, of_the_job=False):
    roles = [it for it in objects if it["metadata"]["name"].endswith("-certificate") == of_the_job]
    rules = [rule for it in roles for rule in it.get("rules", [])]
    assert not of_the_job or all(len(rule["resourceNames"]) == 1 for rule in rules)
    return {f"{verb} {resource}" for rule in rules for verb in rule["verbs"] for resource in rule["resources"]}


def test_the_default_rights_are_just_the_documented_ones(helm):
    watched = ("pods", "nodes", "events", *(engine.resource for engine in _core.engines()))
    reading = {f"{verb} {resource}" for verb in ("list", "watch") for resource in watched}
    acting = {"patch pods/status", "create events", "get nodes", "patch pods", "create pods/binding"}
    acting |= {f"{verb} leases" for verb in ("get", "watch", "create", "update")}
    acting |= {f"{verb} incidents" for verb in ("get", "list", "watch", "create", "patch", "delete")}

    assert rights(helm.render()) == reading | acting
    assert rights(helm.render(dryRun=True)) == reading
    assert rights(helm.render(**EVERYTHING)) == reading | acting | {"get pods/log"}
    assert rights(helm.render(), of_the_job=True) == {
        f"{verb} {resource}" for verb in ("get", "patch") for resource in ("secrets", "validatingwebhookconfigurations")
    }


@pytest.mark.parametrize(
    ("values", "more"),
    [
        ({"policy": {"failJob": True}}, {"get jobs", "patch jobs/status"}),
        ({"allowFailJob": True, "dryRun": True}, {"get jobs"}),
        ({"policyFile": "profiles: [{name: a, settings: {failJob: true}}]"}, {"get jobs", "patch jobs/status"}),
        ({"policyFile": {"profiles": [{"name": "a", "settings": {"failJob": False, "startGrace": False}}]}}, set()),
        ({"policyFile": policies.shipped("armada"), "policy": {"lostNodeGrace": "5m"}}, set()),
        ({"namespaceSelector": "a=b"}, {"list namespaces", "watch namespaces"}),
        (
            {"policyFile": {"profiles": [{"name": "a", "match": {"namespaceSelector": "a"}}]}},
            {"list namespaces", "watch namespaces"},
        ),
    ],
)
def test_each_further_right_comes_only_with_what_needs_it(helm, values, more):
    assert rights(helm.render(**values)) - rights(helm.render()) == more


def test_the_agent_may_write_only_with_hang_detection(helm):
    def of_agent(**values):
        return [it for it in helm.render(**values) if it["metadata"]["name"].endswith("-agent")]

    reading, detecting = {"list pods", "watch pods"}, {"enabled": True, "detectHangs": True}

    assert rights(of_agent(agent={"enabled": True})) == rights(of_agent(agent=detecting, dryRun=True)) == reading
    assert rights(of_agent(agent=detecting)) == reading | {"patch pods/status"}
    assert "ValidatingAdmissionPolicy" in kinds(of_agent(agent=detecting, namespaces=["a"], **NO_POLICY))
    with pytest.raises(HelmError, match=r"agent\.confine=false"):
        of_agent(agent=detecting, **TOO_OLD)
    assert "DaemonSet" in kinds(of_agent(agent=detecting | {"confine": False}, **TOO_OLD))


@pytest.mark.parametrize("values", [NO_POLICY, TOO_OLD])
def test_without_the_policy_that_confines_it_there_is_no_right_to_patch_pods(helm, values):
    objects = helm.render(**values)

    assert ("ValidatingAdmissionPolicy" in kinds(objects), "patch pods" in rights(objects)) == (False, False)
    assert '"--finish-by=phase"' in json.dumps(objects)


@pytest.mark.parametrize(
    "lacking", [{"admission": {"gate": False}}, {"admissionPolicy": {"enabled": False}}, {"version": "1.29.4"}]
)
def test_values_that_would_hold_every_success_are_refused_with_the_choices(helm, lacking):
    with pytest.raises(HelmError, match=r"nativeSidecars=true.*finishBy=signal.*allowUngated=true"):
        helm.render(**lacking)
    by_signal = {"policy": {"finishBy": "signal"}, "agent": {"enabled": True}}
    for choice in ({"policy": {"nativeSidecars": True}}, by_signal, {"allowUngated": True}, {"dryRun": True}):
        assert ("--allow-ungated" in json.dumps(helm.render(**lacking, **choice))) == ("allowUngated" in choice)


def test_the_policy_file_changes_with_no_restart_and_can_ask_for_conversion(helm):
    def render(**settings):
        file = {"profiles": [{"name": "a", "settings": settings}]}
        return {it["kind"]: it for it in helm.render(policyFile=file, namespaceSelector="a=b")}

    before, after = render(drain="1s"), render(nativeSidecars=True)

    assert before["Deployment"] == after["Deployment"]
    assert _core.Policy({}).with_file(after["ConfigMap"]["data"]["policy.yaml"]).counts == (1, 0)
    assert after["MutatingWebhookConfiguration"]["webhooks"][0]["objectSelector"] == {"matchLabels": {}}
    assert "MutatingWebhookConfiguration" not in before


def test_what_is_on_by_default(helm):
    default = kinds(helm.render())

    assert {"PodDisruptionBudget", "ValidatingAdmissionPolicy", "ValidatingWebhookConfiguration"} <= default
    assert not {"DaemonSet", "MutatingWebhookConfiguration", "ServiceMonitor", "PrometheusRule"} & default
    assert "ValidatingAdmissionPolicy" in kinds(helm.render(version="1.30.1-eks-1552ad0"))
    assert not {"ValidatingWebhookConfiguration", "Job", "Secret"} & kinds(helm.render(dryRun=True))


def test_two_renders_are_the_same_and_hold_no_key(helm):
    objects = helm.render(**EVERYTHING)

    assert objects == helm.render(**EVERYTHING)
    assert [it.keys() for it in objects if it["kind"] == "Secret"] == [{"apiVersion", "kind", "metadata"}]


def test_every_webhook_fails_open_and_the_gate_spares_only_what_it_is_told_to(helm):
    webhooks = [webhook for it in helm.render("home", **EVERYTHING) for webhook in it.get("webhooks", [])]

    assert [it["clientConfig"]["service"]["path"] for it in webhooks] == ["/pods", "/bindings", "/bindings/backup"]
    assert {it["failurePolicy"] for it in webhooks} == {"Ignore"}
    assert webhooks[0]["namespaceSelector"]["matchExpressions"][0]["values"] == ["home"]
    assert [(it.get("namespaceSelector"), it["timeoutSeconds"]) for it in webhooks[1:]] == [(None, 4)] * 2
    sparing = [hook for it in helm.render(admission={"bypassNamespaces": ["a"]}) for hook in it.get("webhooks", [])]
    assert [it["namespaceSelector"]["matchExpressions"][0]["values"] for it in sparing] == [["a"]] * 2


def test_conversion_is_asked_only_about_pods_that_may_match_the_selector(helm):
    objects = helm.render(selector="a=1, b in (x,y),c!=2,d==3", admission={"conversion": True})

    (configuration,) = [it for it in objects if it["kind"] == "MutatingWebhookConfiguration"]
    assert configuration["webhooks"][0]["objectSelector"] == {"matchLabels": {"a": "1", "d": "3"}}


@pytest.mark.parametrize(
    ("tls", "secret", "words"),
    [
        ({"certManager": True}, "lastcall-tls", '"cert-manager.io/inject-ca-from": "lastcall/lastcall"'),
        ({"secretName": "own", "caBundle": "PEM"}, "own", '"caBundle": "UEVN"'),
    ],
)
def test_a_certificate_from_elsewhere_needs_no_job(helm, tls, secret, words):
    objects = helm.render(admission={"tls": tls})

    assert not {"Job", "Secret"} & kinds(objects)
    assert words in json.dumps(objects)
    assert {it["spec"]["secretName"] for it in objects if it["kind"] == "Certificate"} <= {secret}
    (deployment,) = [it for it in objects if it["kind"] == "Deployment"]
    assert deployment["spec"]["template"]["spec"]["volumes"][0]["secret"]["secretName"] == secret


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"leaderElection": {"enabled": False}}, "needs leaderElection.enabled"),
        ({"policy": {"startGrace": "5"}}, "startGrace"),
        ({"policyFile": {"rules": [{"name": "A", "action": "fail", "wehn": {}}]}}, "wehn"),
        ({"namespaces": ["a"], "namespaceSelector": "a=b"}, "only by a cluster-wide install"),
        ({"policy": {"finishBy": "signal"}}, "needs agent.enabled"),
        ({"policyFile": {"profiles": [{"name": "a", "settings": {"finishBy": "signal"}}]}}, "needs agent.enabled"),
        ({"replicas": 3}, "replicas"),
        ({"prometheus": {"url": "service://monitoring/prometheus:9090"}}, "needs no proxy"),
        ({"namespaces": ["a"], "policy": {"nativeSidecars": True}}, "needs a cluster-wide install"),
        ({"admission": {"tls": {"secretName": "own"}}}, "go together"),
    ],
)
def test_bad_values_fail_to_render(helm, values, words):
    with pytest.raises(HelmError, match=words):
        helm.render(**values)


@pytest.mark.parametrize(
    "values", [EVERYTHING, REVIEWED, {"replicaCount": 1, "leaderElection": {"enabled": False}, "dryRun": True}]
)
def test_the_server_takes_the_objects_and_the_commands_take_the_flags(cluster, api, helm, values):
    objects = [it for it in helm.render(api.namespace, **values) if "coreos" not in it["apiVersion"]]

    cluster.kubectl("apply", "--dry-run=server", "-f-", input="\n".join(map(json.dumps, objects)))

    for workload in (it for it in objects if it["kind"] in ("Deployment", "DaemonSet", "Job")):
        name, *flags = workload["spec"]["template"]["spec"]["containers"][0]["args"]
        parsed = lastcall.commands[name].make_context(name, flags).params
        assert name == "certificate" or parsed["selector"] == values.get("selector", "lastcall/enabled=true")


def test_each_file_that_a_flag_names_is_on_a_volume(helm):
    (deployment,) = (it for it in helm.render(**EVERYTHING) if it["kind"] == "Deployment")
    pod = deployment["spec"]["template"]["spec"]
    (container,), volumes = pod["containers"], {it["name"] for it in pod["volumes"]}
    folders = {flag.partition("=")[2].rpartition("/")[0] for flag in container["args"] if "-file=" in flag}

    assert "/etc/lastcall-prometheus-ca" in folders
    assert folders <= {it["mountPath"] for it in container["volumeMounts"] if it["name"] in volumes}


def test_the_values_that_reviews_ask_for(helm):
    # The definition of incidents and its role belong to the cluster, and to no one release.
    objects = helm.render(**REVIEWED, history={"installDefinition": False})

    by_kind = {it["kind"]: it for it in objects}
    pods = {kind: by_kind[kind]["spec"]["template"] for kind in ("Deployment", "DaemonSet", "Job")}
    controller, agent = pods["Deployment"]["spec"], pods["DaemonSet"]["spec"]
    assert all("batch-closer" in it["metadata"]["name"] or it["metadata"]["name"] == "ours" for it in objects)
    for labelled in (*objects, *pods.values()):
        assert {"owner": "platform", "app.kubernetes.io/name": "closer"}.items() <= labelled["metadata"][
            "labels"
        ].items()
    for template in pods.values():
        assert template["metadata"]["labels"]["tier"] == "infra"
        assert template["spec"]["containers"][0]["image"].startswith("mirror.example/team/tools/lastcall:0.1.0@sha256:")
    assert [(it["serviceAccountName"], it["priorityClassName"]) for it in (controller, agent)] == [
        ("ours", "high"),
        ("theirs", "higher"),
    ]
    subjects = {subject["name"] for it in objects for subject in it.get("subjects", [])}
    assert subjects == {"ours", "theirs", "batch-closer-certificate"}
    assert "lastcall:theirs'" in json.dumps(objects)
    assert controller["securityContext"].items() >= REVIEWED["podSecurityContext"].items()
    assert controller["containers"][0]["securityContext"]["readOnlyRootFilesystem"] is False
    assert {"extra", "webhook-ca"} < {it["name"] for it in controller["containers"][0]["volumeMounts"]}
    assert controller["topologySpreadConstraints"][0]["labelSelector"] == by_kind["Deployment"]["spec"]["selector"]
    assert [it["ports"][0]["port"] for it in by_kind["NetworkPolicy"]["spec"]["ingress"]] == ["metrics", 9443]


def test_what_aks_flux_and_the_host_s_network_need(helm):
    ports = {"admission": 10260, "metrics": 10261, "probes": 10262}
    by_kind = {it["kind"]: it for it in helm.render(**EVERYTHING, hostNetwork=True, ports=ports)}

    for kind in ("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"):
        assert by_kind[kind]["metadata"]["annotations"]["admissions.enforcer/disabled"] == "true"
    assert by_kind["Job"]["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/force"] == "enabled"
    deployment = by_kind["Deployment"]["spec"]
    pod = deployment["template"]["spec"]
    assert {it["name"]: it["containerPort"] for it in pod["containers"][0]["ports"]} == ports
    assert (pod["dnsPolicy"], deployment["strategy"]["rollingUpdate"]["maxSurge"]) == ("ClusterFirstWithHostNet", 0)
    assert by_kind["ServiceMonitor"]["spec"]["endpoints"][0]["honorLabels"]


def test_no_uid_is_fixed_and_the_roles_can_be_left_out(helm):
    assert "runAsUser" not in json.dumps(helm.render())
    assert not [it for it in kinds(helm.render(rbac={"create": False}, **EVERYTHING)) if "Role" in it]


def test_the_alerts_pass_promtool(cluster, helm, tmp_path):
    (rules,) = [it["spec"] for it in helm.render(**EVERYTHING) if it["kind"] == "PrometheusRule"]
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    cases = shutil.copy(ROOT / "tests/fixtures/alerts.yaml", tmp_path)

    subprocess.run([prometheus.programs(cluster.host) / "promtool", "test", "rules", cases], check=True)

    assert all(rule["alert"] in (tmp_path / "alerts.yaml").read_text() for rule in rules["groups"][0]["rules"])


def test_alerts_and_panels_name_only_metrics_that_exist(helm):
    used = set(re.findall(r"lastcall_[a-z_]+", json.dumps(helm.render(**EVERYTHING))))

    assert len(used) > 10
    assert {re.sub("_(total|bucket)$", "", name) for name in used} <= {
        family.name for family in metrics.prometheus_client.REGISTRY.collect()
    }


@pytest.mark.parametrize("kind", ["Deployment", "Job"])
def test_the_plain_manifests_pass_the_restricted_profile(cluster, api, kind):
    cluster.api.patch(
        f"namespaces/{api.namespace}", {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    )
    objects = yaml.safe_load_all(cluster.kubectl("kustomize", ROOT / "deploy/manifests"))
    (spec,) = [it["spec"]["template"]["spec"] for it in objects if it["kind"] == kind]

    admitted = api.create(
        "pods", {"metadata": {"name": "p"}, "spec": spec | {"serviceAccountName": "default"}}, dryRun="All"
    )

    assert admitted["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]


@pytest.fixture
def namespaced(cluster, api, helm, stack):
    """The token of a namespaced install's controller. Its gate has no replica, and is left out."""
    objects = helm.render(api.namespace, namespaces=[api.namespace], replicaCount=0)
    assert {"ValidatingWebhookConfiguration", "ValidatingAdmissionPolicy"} < kinds(objects)
    assert all(it["metadata"]["name"].endswith("-certificate") for it in objects if it["kind"].startswith("Cluster"))
    text = "\n".join(json.dumps(it) for it in objects if it["kind"] not in ("Job", "ValidatingWebhookConfiguration"))
    cluster.kubectl("apply", "-f-", input=text)
    stack.callback(cluster.kubectl, "delete", "-f-", input=text)
    return api.create("serviceaccounts/lastcall/token", {"spec": {}})["status"]["token"]


@pytest.mark.usefixtures("failing_passes")
def test_a_namespaced_install_s_controller_works_with_roles_alone(api, start, namespaced):
    replay(api, BAD_IMAGE)

    replica = start("--image-pull-grace=1s", *accounts.timings(3, 2, 0.4), user={"token": namespaced}, elect=True)

    eventually(lambda: api.get(f"pods/{BAD_IMAGE}")["spec"].get("activeDeadlineSeconds") == 1, what=replica.output)
    assert replica.logged("may not watch nodes")


def test_the_controller_s_account_can_only_set_the_deadline_of_a_pod_with_a_verdict(api, namespaced):
    controller = Api(api.server, api.authority, namespaced, api.namespace)
    replay(api, HEALTHY, "healthy")
    containers = replay(api, FAILING, "judged")["spec"]["containers"]
    api.patch("pods/judged/status", {"status": {"conditions": [{"type": "lastcall/Finished", "status": "True"}]}})
    deadline = {"activeDeadlineSeconds": 1}

    def refusal(name, patch, **query):
        try:
            controller.patch(f"pods/{name}", patch, **query)
        except RefusedError as error:
            return str(error)
        return ""

    eventually(lambda: "recorded verdict" in refusal("healthy", {"spec": deadline}, dryRun="All"))
    assert "recorded verdict" in refusal("healthy", {"spec": deadline}, fieldManager="lastcall-probe")
    for patch in (
        {"spec": {**deadline, "containers": [it | {"image": "other:1"} for it in containers]}},
        {"spec": deadline, "metadata": {"labels": {"app": "other"}}},
        {"spec": deadline, "metadata": {"finalizers": ["example.com/keep"]}},
    ):
        assert "may only lower" in refusal("judged", patch)
    assert refusal("judged", {"spec": deadline}) == ""
