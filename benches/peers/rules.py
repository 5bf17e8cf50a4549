"""As much of the verdict table as the workload needs, for the two Python peers. It writes no messages."""


def judge(pod):
    spec, status = pod.spec, pod.status
    if spec.restart_policy == "Always":
        return "ignored", "LongRunning"
    native = {it.name for it in spec.init_containers or () if it.restart_policy == "Always"}
    for it in status.init_container_statuses or ():
        if it.name not in native and it.state.terminated and it.state.terminated.exit_code:
            return "failed", "InitContainerFailed"
    named = (pod.metadata.annotations or {}).get("lastcall/main")
    mains = named.split(",") if named else [it.name for it in spec.containers]
    exits = [
        it.state.terminated.exit_code
        for it in status.container_statuses or ()
        if it.name in mains and it.state.terminated
    ]
    if any(exits):
        return "failed", "ContainerFailed"
    return ("succeeded", "Completed") if len(exits) == len(mains) else ("active", None)
