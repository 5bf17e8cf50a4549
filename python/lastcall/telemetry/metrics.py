"""Every metric. No label holds the name of a pod or a workload."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import prometheus_client
from prometheus_client import Counter, Gauge, Histogram, Metric

prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]


class Breakdown(Gauge):
    """A gauge whose series are asked for at each scrape."""

    _amounts: Callable[[], Mapping[Any, float]] | None = None

    def follow(self, amounts: Callable[[], Mapping[Any, float]]) -> None:
        self._amounts = amounts

    def collect(self) -> Iterable[Metric]:
        self.clear()
        for labels, amount in (self._amounts() if self._amounts else {}).items():
            self.labels(*[labels] if isinstance(labels, str) else labels).set(amount)
        return super().collect()


BUILD = Gauge("lastcall_build_info", "Always 1.", ["version"])
LEADER = Gauge("lastcall_leader", "1 while this replica may change pods; 0 on a standby and in a dry run.")
POLICY_BROKEN = Gauge("lastcall_policy_file_broken", "1 while the file cannot be used, and the last good one is.")
POLICY_RELOADS = Counter("lastcall_policy_reloads_total", "Changes to the policy file that were put in force.")

PODS = Breakdown("lastcall_pods", "Watched pods.", ["verdict"])
STUCK_PODS = Breakdown("lastcall_stuck_pods", "Pods with a finding that is older than stuck-after.", ["finding"])
STUCK_WORKLOADS = Breakdown(
    "lastcall_stuck_workloads",
    "Workloads that are stuck or have a stuck pod. There is no series for 0, and there are at most 5,000.",
    ["namespace", "finding"],
)
STUCK_RESOURCES = Breakdown(
    "lastcall_stuck_resources", "What stuck pods request on their nodes, in cores, bytes and counts.", ["resource"]
)
LINGERING = Gauge("lastcall_pods_terminal_running", "Pods in a terminal phase with a container still running.")
OVERSTAYING = Gauge("lastcall_pods_teardown_overdue", "Finished pods that still run 30s past their grace period.")
OLDEST_OVERDUE = Gauge(
    "lastcall_oldest_overdue_seconds", "How long the longest-waiting pod has been due, guards included."
)
UNREADABLE = Counter("lastcall_unreadable_pods_total", "Times that a pod could not be decoded, and was left alone.")
SIGNAL_INQUIRIES = Counter(
    "lastcall_prometheus_inquiries_total", "Rounds of queries to Prometheus: answered or failed.", ["result"]
)

FINISHES = Counter("lastcall_finishes_total", "Pods finished, or that would have been.", ["reason", "by", "dry_run"])
FINISH_DELAY = Histogram(
    "lastcall_finish_delay_seconds",
    "Time from a pod falling due to its finishing write being accepted.",
    buckets=(0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600),
)
REPAIRS = Counter("lastcall_race_repairs_total", "Phases written again after the kubelet put one back.")
SIGNAL_FALLBACKS = Counter("lastcall_signal_fallbacks_total", "Pods ended another way after being left to signals.")
DEADLINE_FALLBACKS = Counter(
    "lastcall_deadline_fallbacks_total", "Pods failed by phase after being left to a deadline."
)
JOBS = Counter("lastcall_jobs_total", "Jobs that fail-job has failed or spared, or would have.", ["result", "dry_run"])
WARNINGS = Counter("lastcall_warnings_total", "Pods warned about, including those that a guard held back.", ["reason"])
EPISODES = Counter("lastcall_episodes_total", "Times that a pod has become stuck.", ["finding"])
EPISODE_DURATION = Histogram(
    "lastcall_episode_duration_seconds",
    "How long a pod had its finding, once it no longer does.",
    ["finding"],
    buckets=(600, 1800, 3600, 6 * 3600, 24 * 3600),
)
INCIDENT_WRITES = Counter(
    "lastcall_history_requests_total", "Incidents written and expired, and requests for them that failed.", ["result"]
)
INCIDENTS_DROPPED = Counter(
    "lastcall_incidents_dropped_total",
    "Incidents that were not kept, or had to make room: definition, right, quota, limit, refused, failing or overflow.",
    ["cause"],
)

WATCH_STALENESS = Gauge("lastcall_watch_staleness_seconds", "Time since the quietest watch last heard from the server.")
WATCH_EVENTS = Counter("lastcall_watch_events_total", "Pods taken in from lists and watches.")
RELISTS = Counter("lastcall_lists_total", "Complete lists of the watched pods.")
QUEUE_DEPTH = Gauge("lastcall_queue_depth", "Items waiting, for a worker or for a retry.", ["queue"])
API_REQUESTS = Counter(
    "lastcall_api_requests_total", "API requests. Code 0 is no answer.", ["verb", "resource", "code"]
)
DELIVERIES = Counter(
    "lastcall_deliveries_total",
    "Events, marks and webhook messages: delivered, rejected, retried, abandoned, overflowed, muted or dry_run.",
    ["queue", "result"],
)
LOG_LINES_DROPPED = Counter("lastcall_log_lines_dropped_total", "Log lines lost because nothing read them.")

GATE_BINDINGS = Counter(
    "lastcall_gate_bindings_total",
    "Bindings: admitted at once, admitted when they had waited, admitted as they fitted anyway, refused, "
    "or outranked by one that was refused.",
    ["webhook", "result"],
)
GATE_WAIT = Histogram(
    "lastcall_gate_wait_seconds",
    "How long a binding that could not be admitted at once was held.",
    ["webhook"],
    buckets=(0.1, 0.3, 0.5, 1, 2, 3, 4, 5, 10),
)
GATE_WAITING = Gauge("lastcall_gate_waiting", "Bindings that are being held.")
CONVERSIONS = Counter("lastcall_conversions_total", "Pods whose sidecars were made native.")
ADMISSION_ERRORS = Counter("lastcall_admission_errors_total", "Requests admitted after an internal error.", ["webhook"])

AGENT_STOPS = Counter("lastcall_agent_stops_total", "Containers that the agent took on.", ["result"])
HANG_SAMPLED = Gauge("lastcall_agent_sampled_pods", "Pods that the agent samples for hangs.")
HANG_SAMPLING = Counter("lastcall_agent_sampling_seconds_total", "Time that the agent has spent sampling.")
HANG_STATEMENTS = Counter("lastcall_agent_hang_statements_total", "Changes to the condition lastcall/Hung.", ["reason"])
STACK_READS = Counter(
    "lastcall_agent_stack_reads_total", "Times that a pod's stacks were read: whole, or partial.", ["result"]
)
