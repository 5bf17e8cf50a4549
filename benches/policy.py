"""Fifty rules of every kind, over half of them for some pods only. None ends a pod of the workload."""

from tests.support.policies import publish, rule

_SCOPES = [
    {},
    {"namespaces": ["team-0*", "ml-*"]},
    {},
    {"namespaceSelector": "tier=batch"},
    {"podSelector": "app.kubernetes.io/name in (report, etl)"},
]


def _conditions():
    for number in range(20):
        message = f"(?i)registry-{number}\\.example.*(not found|manifest unknown|denied)"
        yield {"waiting": {"reason": "ErrImagePull|ImagePullBackOff", "message": message}}
    for number in range(15):
        yield {"event": {"reason": "Failed|FailedMount", "message": f'volume "data-{number}"', "notMessage": "timed"}}
    for number in range(5):
        yield {"restarts": {"atLeast": 5 + number}}
    for running in ({"kind": "main"}, {"kind": "init"}, *({"container": f"{it}-.*"} for it in ("etl", "train", "db"))):
        yield {"running": running}
    for finding in ("Unscheduled", "CrashLoop", "Outlived", "Image", "Hung"):
        yield {"finding": finding}


def fifty_rules(folder, lasting="10000h"):
    """Puts the file in force, and returns its flag."""
    rules = [
        rule(f"Rule{number}", "fail" if number % 3 else "warn", lasting, **when) | {"match": _SCOPES[number % 5]}
        for number, when in enumerate(_conditions())
    ]
    return publish(folder, rules=rules)
