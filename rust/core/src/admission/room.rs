//! Whether a kubelet would take a pod, beside those that it is still stopping.

use std::collections::BTreeSet;

use crate::api::footprint::{Footprint, HostPort};
use crate::api::node::Node;
use crate::api::pod::Pod;
use crate::api::resources::Resources;
use crate::plan::is_stopping;
use crate::text::excerpt;
use crate::time::Time;
use crate::wire::{Fault, Kind, ListDecoder, Result, Text, read_object};

/// One node, as its kubelet counts it.
#[derive(Default)]
pub struct Room {
    allocatable: Resources<'static>,
    /// Of every pod that is counted, stopping or not.
    taken: Resources<'static>,
    counted: BTreeSet<String>,
    stopping: Stopping,
}

/// What the finished pods still hold.
#[derive(Default)]
struct Stopping {
    requests: Resources<'static>,
    host_ports: Vec<HostPort>,
    claims: bool,
}

impl Room {
    /// `node` is the answer to a get, and `pods` to a list of the node's pods.
    pub fn new(node: &[u8], pods: &[u8], now: Time) -> Result<Self> {
        let allocatable = read_object::<Node>(node)?.allocatable.into_owned();
        let mut room = Self { allocatable, ..Self::default() };
        let (mut ended, mut stopping) = (BTreeSet::new(), BTreeSet::new());
        each::<Pod>(pods, |pod| {
            if is_stopping(&pod).is_some_and(|until| now < until) {
                stopping.insert(pod.meta.uid.to_string());
            } else if pod.phase.is_terminal() {
                ended.insert(pod.meta.uid.to_string());
            }
        })?;
        each::<Footprint>(pods, |pod| {
            if stopping.contains(&*pod.meta.uid) {
                room.stopping.requests.add(&pod.requests.clone().into_owned());
                room.stopping.host_ports.extend_from_slice(&pod.host_ports);
                room.stopping.claims |= pod.claims;
            }
            if !ended.contains(&*pod.meta.uid) {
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
        each::<Footprint>(pods, |pod| self.count(pod))
    }

    /// Counts in the one pod of a list if it fits. Otherwise returns what it lacks.
    pub fn admit(&mut self, list: &[u8]) -> Result<Option<String>> {
        let mut answer = Err(Fault::Expected("the pod to exist").into());
        each::<Footprint>(list, |pod| {
            let lack = self.lack(&pod);
            if lack.is_none() {
                self.count(pod);
            }
            answer = Ok(lack);
        })?;
        answer
    }

    fn count(&mut self, pod: Footprint) {
        if self.counted.insert(pod.meta.uid.to_string()) {
            self.taken.add(&pod.requests.into_owned());
        }
    }

    /// Only what the stopping pods hold is looked at. The rest is the scheduler's business.
    fn lack(&self, pod: &Footprint) -> Option<String> {
        let Stopping { requests: held, host_ports, claims } = &self.stopping;
        if !self.has_teardown() || self.counted.contains(&*pod.meta.uid) {
            return None;
        }
        let is_short = |(name, wanted): &(&Text, &u128)| {
            // The kubelet passes over a resource that its node does not report.
            let limit = self.allocatable.0.get(&***name).copied().or(self.allocatable.0.is_empty().then_some(0));
            **wanted > 0
                && held.get(name) > 0
                && limit.is_some_and(|it| self.taken.get(name).saturating_add(**wanted) > it)
        };
        let taken_port = pod.host_ports.iter().find(|port| host_ports.iter().any(|held| held.collides_with(port)));
        None.or_else(|| taken_port.map(|port| format!("host port {}", port.number)))
            .or_else(|| pod.requests.0.iter().find(is_short).map(|(name, _)| excerpt(name, 100).into_owned()))
            // Which devices a claim has been given is not in the pod.
            .or_else(|| (*claims && pod.claims).then(|| "claimed devices".into()))
    }
}

/// A sum that leaves a pod out would be too low, so one that cannot be read is an error.
fn each<K: Kind>(list: &[u8], mut visit: impl FnMut(K::Object<'_>)) -> Result {
    let (mut decoder, mut whole) = (ListDecoder::default(), true);
    decoder.feed::<K>(list, |item| whole &= item.map(&mut visit).is_ok())?;
    decoder.finish()?;
    if whole { Ok(()) } else { Err(Fault::Expected("pods that can be read").into()) }
}
