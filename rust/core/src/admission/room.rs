//! Whether a kubelet would take a pod, beside those that it is still stopping.

use std::collections::BTreeSet;

use crate::api::node::Node;
use crate::api::pod::{HostPort, Pod};
use crate::api::resources::Resources;
use crate::plan::Teardown;
use crate::text::excerpt;
use crate::time::Time;
use crate::wire::{Fault, ListDecoder, Result, read_object};

/// One node, as its kubelet counts it.
#[derive(Default)]
pub struct Room {
    allocatable: Resources,
    /// Of every pod that is counted, stopping or not.
    taken: Resources,
    counted: BTreeSet<String>,
    stopping: Stopping,
}

/// What the finished pods still hold.
#[derive(Default)]
struct Stopping {
    requests: Resources,
    host_ports: Vec<HostPort>,
    claims: bool,
}

/// What decides a pod's turn at the gate.
#[derive(Debug, PartialEq, Eq)]
pub struct Newcomer {
    pub priority: i32,
    pub scheduler: String,
}

impl Newcomer {
    /// The one pod of a list. None if it is gone, or waits for no node.
    pub fn read(list: &[u8]) -> Result<Option<Self>> {
        let mut found = None;
        each(list, |pod| {
            let waits = pod.node.is_empty() && pod.meta.deletion.is_none() && !pod.phase.is_terminal();
            found = waits.then(|| Self { priority: pod.priority, scheduler: pod.scheduler_name.to_string() });
        })?;
        Ok(found)
    }
}

impl Room {
    /// `node` is the answer to a get, and `pods` to a list of the node's pods.
    pub fn new(node: &[u8], pods: &[u8], now: Time) -> Result<Self> {
        let mut room = Self { allocatable: (&read_object::<Node>(node)?.allocatable).into(), ..Self::default() };
        each(pods, |pod| {
            let is_stopping = Teardown::of(pod).is_some_and(|it| it.holds_room(now));
            if is_stopping {
                room.stopping.requests.add(&takes(pod));
                room.stopping.host_ports.extend(pod.host_ports().cloned());
                room.stopping.claims |= room.has_claims(pod);
            }
            if is_stopping || !pod.phase.is_terminal() {
                room.count(pod);
            }
        })?;
        Ok(room)
    }

    /// Whether the kubelet is still stopping a pod that lastcall has finished.
    pub fn has_teardown(&self) -> bool {
        self.stopping.requests.get("pods") > 0
    }

    /// Counts in the pods of a list, which are on their way to the node.
    pub fn expect(&mut self, pods: &[u8]) -> Result {
        each(pods, |pod| self.count(pod))
    }

    /// Counts in the one pod of a list if it fits. Otherwise returns what it lacks.
    pub fn admit(&mut self, list: &[u8]) -> Result<Option<String>> {
        let mut answer = Err(Fault::Expected("the pod to exist").into());
        each(list, |pod| {
            let lack = self.lack(pod);
            if lack.is_none() {
                self.count(pod);
            }
            answer = Ok(lack);
        })?;
        answer
    }

    /// An extended resource that no device plug-in of the node serves can only have come through DRA.
    fn has_claims(&self, pod: &Pod) -> bool {
        let is_claimed =
            |(name, wanted): (&str, u128)| name.contains('/') && wanted > 0 && self.allocatable.get(name) == 0;
        pod.claims || pod.requests().iter().any(is_claimed)
    }

    fn count(&mut self, pod: &Pod) {
        if self.counted.insert(pod.meta.uid.to_string()) {
            self.taken.add(&takes(pod));
        }
    }

    /// Only what the stopping pods hold is looked at. The rest is the scheduler's business.
    fn lack(&self, pod: &Pod) -> Option<String> {
        let Stopping { requests: held, host_ports, claims } = &self.stopping;
        if !self.has_teardown() || self.counted.contains(&*pod.meta.uid) {
            return None;
        }
        let is_short = |&(name, wanted): &(&str, u128)| {
            // The kubelet passes over a resource that its node does not report.
            let limit = self.allocatable.find(name).or(self.allocatable.is_empty().then_some(0));
            wanted > 0 && held.get(name) > 0 && limit.is_some_and(|it| self.taken.get(name).saturating_add(wanted) > it)
        };
        let taken_port = pod.host_ports().find(|port| host_ports.iter().any(|held| held.collides_with(port)));
        None.or_else(|| taken_port.map(|port| format!("host port {}", port.number)))
            .or_else(|| takes(pod).iter().find(is_short).map(|(name, _)| excerpt(name, 100).into_owned()))
            // Which devices a claim has been given is not in the pod.
            .or_else(|| (*claims && self.has_claims(pod)).then(|| "claimed devices".into()))
    }
}

fn takes(pod: &Pod) -> Resources {
    let mut requests = pod.requests();
    requests.set("pods", 1000);
    requests
}

/// A sum that leaves a pod out would be too low, so one that cannot be read is an error.
fn each(list: &[u8], mut visit: impl FnMut(&Pod)) -> Result {
    let (mut decoder, mut whole) = (ListDecoder::default(), true);
    decoder.feed::<Pod>(list, |item| whole &= item.map(|pod| visit(&pod)).is_ok())?;
    decoder.finish()?;
    if whole { Ok(()) } else { Err(Fault::Expected("pods that can be read").into()) }
}
