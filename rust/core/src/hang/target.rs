//! What the detector has to know of one pod.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::api::pod::{ConditionKind, Container, Pod};
use crate::plan::PodRef;
use crate::policy::FindingKind;
use crate::policy::file::{Condition, Effect};
use crate::policy::{Grace, KnownSidecar, OnHang, Place, Policy};
use crate::rules::hang::{confirming_period, instance, is_about, is_still_starting, sampling_period, watched};
use crate::rules::roles::Resolved;
use crate::rules::{Facts, Outcome, judge};
use crate::time::Time;
use crate::workload::stacks::Details;
use crate::workload::{Membership, Purpose};

/// Parts of the names of runtime classes whose processes are hidden from the node.
const SANDBOXES: [&str; 8] = ["gvisor", "runsc", "kata", "sandbox", "vm", "firecracker", "wasm", "edera"];

#[derive(Clone, Debug)]
pub struct Target {
    pub pod: PodRef,
    /// The mains and init containers that run. With none, the pod is only here for its statement to be taken back.
    pub(super) work: Vec<Work>,
    /// The IDs of the sidecars that run, and of the mesh proxies, whose chatter is no work.
    pub(super) sidecars: Vec<String>,
    pub(super) proxies: Vec<String>,
    /// The logs of the sidecars that may be shipping what the work writes to a file.
    pub(super) shippers: Vec<PathBuf>,
    /// Each one's path, if it has one, and period.
    pub(super) probes: Vec<(String, Duration)>,
    /// Its orphans cannot be told from an exec session.
    pub(super) host_pid: bool,

    pub(super) idle_timeout: Grace,
    pub(super) output_timeout: Grace,
    pub(super) pattern: Option<Arc<str>>,
    pub(super) period: Duration,
    /// Only while a verdict would wait on the statement.
    pub(super) confirm_every: Option<Duration>,
    /// The reason of the statement that it bears, and whether that is about the present containers.
    pub(super) stated: Option<(String, bool)>,
    pub(super) details: Option<Details>,
    pub(super) allows_stacks: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Work {
    pub name: String,
    pub id: String,
    pub instance: String,
    /// Under the root of the pods' logs.
    pub log: PathBuf,
}

impl Target {
    /// None for a pod that there is nothing to do for.
    pub fn of(pod: &Pod, facts: &Facts, policy: &Policy, now: Time) -> Option<Self> {
        let judgement = judge(pod, facts, policy, now);
        let (outcome, statement) = (judgement.cause.outcome(), pod.condition_true(ConditionKind::Hung));
        // The evidence stays on a pod that has failed, whatever ended it.
        let is_over = pod.phase.is_terminal() || pod.meta.deletion.is_some() || judgement.cause.record.is_some();
        if is_over && outcome != Outcome::Succeeded {
            return None;
        }
        let Resolved { roles, policy: settings, opted_out, refuses_stacks, .. } =
            Resolved::new(pod, facts.namespace, policy);
        let membership = Membership::of(pod);
        let is_watched = !is_over
            && (outcome != Outcome::Ignored
                || !opted_out && membership.is_some_and(|it| it.purpose == Purpose::Either))
            && settings.idle_timeout.or(settings.output_timeout).is_some()
            && !SANDBOXES.iter().any(|name| pod.runtime_class.contains(name))
            && !is_still_starting(pod, &roles);
        let work: Vec<_> = watched(pod, &roles).filter(|_| is_watched).map(|(_, it)| Work::of(pod, it)).collect();
        if work.is_empty() && statement.is_none() {
            return None;
        }

        let running = || pod.containers.iter().filter(|container| container.is_running());
        let others = running().filter(|container| work.iter().all(|work| work.name != container.name));
        let is_proxy = |it: &&Container| KnownSidecar::recognise(&it.name, &it.image) == Some(KnownSidecar::Mesh);
        let (proxies, sidecars): (Vec<_>, Vec<_>) = others.partition(is_proxy);
        let may_ship = |it: &&&Container| KnownSidecar::recognise(&it.name, &it.image).is_none();
        let probes = running().flat_map(|container| &container.probes);
        // The pattern is of the mains' lines. An init container has its own.
        let is_initialising = running().any(Container::is_init_step);
        let would_fail =
            settings.on_hang == OnHang::Fail || has_rule_on_hangs(policy, &Place::of(&pod.meta, facts.namespace));
        // Its driver is ended only while its statement is fresh too.
        let is_awaited = judgement.hold.is_none() || membership.is_some_and(|it| !it.fails_for_a_hang);
        Some(Self {
            pod: pod.into(),
            shippers: sidecars.iter().filter(may_ship).map(|it| Work::of(pod, it).log).collect(),
            sidecars: sidecars.into_iter().map(id_of).collect(),
            proxies: proxies.into_iter().map(id_of).collect(),
            work,
            probes: probes.map(|probe| (probe.path.to_string(), probe.period())).collect(),
            host_pid: pod.host_pid,
            idle_timeout: settings.idle_timeout,
            output_timeout: settings.output_timeout,
            pattern: settings.output_timeout.and(settings.progress_pattern.clone()).filter(|_| !is_initialising),
            period: sampling_period(&settings),
            confirm_every: (would_fail && is_awaited).then(|| confirming_period(&settings)),
            stated: statement.map(|it| (it.reason.to_string(), is_about(it, Details::read(pod).as_ref(), pod, &roles))),
            details: Details::read(pod),
            allows_stacks: !refuses_stacks,
        })
    }
}

impl Work {
    fn of(pod: &Pod, container: &Container) -> Self {
        let (meta, restarts) = (&pod.meta, container.status.restarts);
        let log = format!("{}_{}_{}/{}/{restarts}.log", meta.namespace, meta.name, meta.uid, container.name).into();
        Self { name: container.name.to_string(), id: id_of(container), instance: instance(container).into(), log }
    }
}

fn id_of(container: &Container) -> String {
    container.status.id.rsplit('/').next().unwrap_or_default().into()
}

fn has_rule_on_hangs(policy: &Policy, place: &Place) -> bool {
    policy.file.iter().flat_map(|file| &file.rules).any(|rule| {
        matches!((rule.effect, rule.when.last()), (Effect::Fail { .. }, Some(Condition::Finding(FindingKind::Hung))))
            && rule.scope.covers(place) == Some(true)
    })
}
