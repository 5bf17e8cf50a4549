//! Takes whole inputs into an observer's store: saved files, and the pages of a single look at a cluster.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashMap;

use super::indexes::{Key, key};
use super::owners::KeptOwner;
use super::{Entry, Now, Occasion, Slot, Store};
use crate::api::meta::{Meta, as_bytes};
use crate::api::object::Object;
use crate::api::pod::{ConditionKind, Phase, Pod};
use crate::api::saved::{Other, Saved, read_saved};
use crate::fingerprint;
use crate::history::{self, Stored};
use crate::rules::events::PodEvents;
use crate::text::excerpt;
use crate::time::Time;
use crate::wire::{Raw, Result};
use crate::workload::{Engine, Membership, Tie, engine_of, rank_of};

/// What the inputs have held, selected or not.
#[derive(Default)]
pub struct Input {
    has_work: bool,
    /// The kind of some object that is neither a pod nor an owner.
    other_kind: Option<String>,
    /// How many inputs have been added.
    count: u32,
    /// By the keys of their UIDs. Any may be a driver. None for one that is not selected.
    pods: HashMap<Key, Option<SavedPod>>,
    /// The latest resource version of each node and owner, by its fingerprint.
    versions: HashMap<u64, u64>,
    /// By namespace and name. An error is a complaint.
    incidents: BTreeMap<(String, String), std::result::Result<Stored, String>>,
}

/// A pod as one input has it.
#[derive(Clone, Copy)]
struct SavedPod {
    slot: Slot,
    input: u32,
    /// Of its namespace and name, as pods that were made from one by hand share its UID.
    path: u64,
    version: u64,
}

/// A pod that has been judged, with the key of its UID.
type Added = (Option<Key>, SavedPod);

impl Input {
    /// False if a later copy of the object has been seen.
    fn is_latest(&mut self, meta: &Meta) -> bool {
        let latest = self.versions.entry(fingerprint((&meta.uid, &meta.namespace, &meta.name))).or_default();
        *latest = version(meta).max(*latest);
        *latest == version(meta)
    }
}

/// Kubernetes promises an order only among the versions of one kind, and that is all that this is used for.
fn version(meta: &Meta) -> u64 {
    meta.resource_version.parse().unwrap_or_default()
}

/// Whether its verdict or its finding can change with the other pods of its gang.
fn depends_on_its_gang(pod: &Pod, with_signals: bool) -> bool {
    let may_be_quiet = with_signals || pod.condition_true(ConditionKind::Hung).is_some();
    may_be_quiet && engine_of(pod).is_some()
        || rank_of(pod).is_some()
        || Membership::of(pod).is_some_and(|it| it.gang.is_some())
}

/// Stands for an object of which an Event gives no UID.
fn path(kind: &str, namespace: &str, name: &str) -> String {
    [kind, namespace, name].join("/")
}

impl Store {
    /// Takes in the facts of `input`, which is JSON as people save it or a protobuf response, and passes over its pods.
    pub fn learn(&mut self, input: &[u8]) -> Result {
        self.learn_from(&read_saved(input, |_| ())?);
        Ok(())
    }

    /// Judges the pods of `input`, by the facts in it and those learnt before. Returns complaints about unreadable ones.
    pub fn add(&mut self, input: &[u8], now: Time) -> Result<Vec<String>> {
        let mut saved = self.add_pods(input, now)?;
        self.input.has_work |= !saved.pods.is_empty() || !saved.unreadable.is_empty();
        // Facts tend to come after their pods. Reading twice spares the usual input from packing all its pods.
        if self.learn_from(&saved) {
            saved.pods.into_iter().flatten().for_each(|(_, it)| self.remove(it.slot));
            saved = self.add_pods(input, now)?;
        }
        saved.pods.into_iter().flatten().for_each(|added| self.count_once(added));
        self.input.count += 1;
        Ok(saved.unreadable.into_iter().map(|unreadable| unreadable.complaint).collect())
    }

    fn is_an_audit(&self) -> bool {
        self.observer().is_some_and(|it| it.only_findings)
    }

    /// Keeps the later of two copies. Those in one input, as of a saved watch, each have a verdict unless it is an audit.
    fn count_once(&mut self, (uid, new): Added) {
        let is_an_audit = self.is_an_audit();
        let Some(kept) = uid.and_then(|uid| self.input.pods.get_mut(&uid)) else { return };
        let old = kept.replace(new).filter(|old| old.path == new.path && (is_an_audit || old.input != new.input));
        match old {
            Some(old) if old.version > new.version => {
                *kept = Some(old);
                self.remove(new.slot);
            }
            Some(old) => self.remove(old.slot),
            None => {}
        }
    }

    /// Whether the input has a pod that cannot be judged without its siblings.
    pub fn needs_siblings(input: &[u8], with_signals: bool) -> Result<bool> {
        Ok(read_saved(input, |pod| depends_on_its_gang(pod, with_signals))?.pods.contains(&true))
    }

    /// The kind of object that the inputs had in place of any work to judge. None for a list that is simply empty.
    pub fn instead_of_work(&self) -> Option<&str> {
        self.input.other_kind.as_deref().filter(|_| !self.input.has_work)
    }

    fn add_pods<'a>(&mut self, input: &'a [u8], now: Time) -> Result<Saved<'a, Option<Added>>> {
        let mut added = Vec::new();
        let saved = read_saved(input, |pod| self.add_pod(pod, now).inspect(|(_, it)| added.push(it.slot)));
        // What looked like a pod can turn out to be a part of something else.
        let mut kept = saved.iter().flat_map(|saved| saved.pods.iter().flatten()).map(|(_, it)| it.slot).peekable();
        added.into_iter().filter(|slot| kept.next_if_eq(slot).is_none()).for_each(|slot| self.remove(slot));
        drop(kept);
        saved
    }

    fn add_pod(&mut self, pod: &Pod, now: Time) -> Option<Added> {
        let uid = key(&pod.meta.uid).inspect(|uid| _ = self.input.pods.entry(*uid).or_default());
        let meta = Some(&pod.meta).filter(|meta| self.selects(meta))?;
        let events = self.events_of(&meta.uid, "Pod", &meta.namespace, &meta.name).cloned();
        let slot = self.pods.push(Entry::new(0, true, events));
        self.update(slot, |store, entry| {
            store.set_gang(slot, entry, pod);
            store.judge(pod, entry, Now { wall: now, steady: Duration::ZERO }, Occasion::Changed, &mut Vec::new());
            entry.wake = None; // A single look is of one moment.
            let awaits_signals = store.signals.is_some() && entry.member.pace.is_some();
            let has_a_finding = entry.verdict.as_ref().is_some_and(|it| it.finding.is_some());
            let needs_siblings = |it| store.gangs.has_ranks(it) || pod.condition_true(ConditionKind::Hung).is_some();
            let has_a_gang = entry.group.is_some() || entry.owner.is_some_and(needs_siblings);
            // A gang has its members judged again if its standing changes, but a finding's words go by more than that.
            let is_judged_again = store.keeps_ended() || has_a_gang && has_a_finding;
            let is_stuck =
                has_a_finding && store.is_an_audit() || pod.condition_true(ConditionKind::HangDetails).is_some();
            let is_in_a_gang = has_a_gang || entry.is_marked || entry.member.tie != Tie::Nobody;
            if is_judged_again || awaits_signals || is_stuck || is_in_a_gang || store.is_asked_after(pod, entry) {
                store.pods.pack(pod, &mut entry.bytes);
                store.stale.extend(is_judged_again.then_some(slot));
            }
        });
        let path = fingerprint((&meta.namespace, &meta.name));
        Some((uid, SavedPod { slot, input: self.input.count, path, version: version(meta) }))
    }

    /// Only a look at everything can tell. An input that has nodes is taken for one.
    pub(super) fn is_orphaned(&self, pod: &Pod) -> bool {
        let owner = pod.meta.owner.as_ref().filter(|owner| owner.kind == "Pod").and_then(|owner| key(&owner.uid));
        let is_whole = self.observer().is_some_and(|it| it.selector.is_empty()) && !self.nodes.is_empty();
        is_whole && !self.input.pods.is_empty() && owner.is_some_and(|it| !self.input.pods.contains_key(&it))
    }

    /// Whether a finding of its owner, or of one above that, may go by it.
    fn is_asked_after(&self, pod: &Pod, entry: &Entry) -> bool {
        entry.owner.and_then(|key| self.owners.get(key)).is_some_and(|KeptOwner { owner, .. }| {
            let has_failed = pod.phase == Phase::Failed || owner.behaviour.has_failures();
            has_failed || owner.parent.is_some() && pod.phase != Phase::Succeeded
        })
    }

    /// True if there was anything to learn.
    fn learn_from<T>(&mut self, saved: &Saved<T>) -> bool {
        saved.namespaces.iter().for_each(|namespace| self.apply_namespace(namespace));
        for node in &saved.nodes {
            if self.input.is_latest(&node.meta) {
                self.apply_node(node);
            }
        }
        for (event, about) in saved.events.iter().map(|event| (event, &event.regarding)) {
            let key = if about.uid.is_empty() {
                path(&about.kind, &about.namespace, &about.name).into()
            } else {
                (*about.uid).into()
            };
            self.early_events.for_good(key).add(event, Duration::ZERO, &self.policy);
        }
        let facts = [("Namespace", saved.namespaces.len()), ("Event", saved.events.len()), ("Node", saved.nodes.len())];
        let mut other_kind = facts.into_iter().rfind(|(_, count)| *count > 0).map(|(kind, _)| kind);
        let mut has_owners = false;
        for Other { api_version, kind, whole } in &saved.others {
            if let Some(engine) = Engine::of(api_version, kind) {
                has_owners = true;
                // One that cannot be read is done without, like any fact that is missing.
                let object = Object::of(*whole).ok().filter(|_| engine.can_read(api_version));
                if let Some(object) = object.filter(|it| self.input.is_latest(&it.meta)) {
                    self.apply_owner((engine, 0), &object, false, Time::default());
                }
            } else if api_version == history::API_VERSION {
                self.input.has_work = true;
                (kind == history::KIND).then(|| self.learn_incident(*whole));
            } else if kind.strip_suffix("List").and_then(|kind| Engine::of(api_version, kind)).is_none() {
                other_kind = other_kind.or(Some(kind));
            }
        }
        self.input.has_work |= has_owners;
        self.input.other_kind = self.input.other_kind.take().or(other_kind.map(|kind| excerpt(kind, 80).into_owned()));
        has_owners || saved.facts() > 0
    }

    fn learn_incident(&mut self, whole: Raw) {
        let (Raw::Json(json), Object { meta, .. }) = (whole, Object::of(whole).unwrap_or_default()) else { return };
        if self.selects_namespace(&meta.namespace) && self.input.is_latest(&meta) {
            let (namespace, name) = (excerpt(&meta.namespace, 80), excerpt(&meta.name, 260));
            let complain = |fault: String| format!("cannot read incident {namespace}/{name}: {}", excerpt(&fault, 200));
            self.input
                .incidents
                .insert((namespace.to_string(), name.to_string()), Stored::read(json).map_err(complain));
        }
    }

    /// Those of the inputs, and complaints about the unreadable ones. None if they had no incident, selected or not.
    pub fn take_incidents(&mut self) -> Option<(Vec<Stored>, Vec<String>)> {
        let all = Some(std::mem::take(&mut self.input.incidents)).filter(|it| !it.is_empty())?;
        let (mut incidents, mut complaints) = (Vec::new(), Vec::new());
        for it in all.into_values() {
            match it {
                Ok(stored) => incidents.extend(Some(stored).filter(|it| self.selects_incident(it))),
                Err(complaint) => complaints.push(complaint),
            }
        }
        Some((incidents, complaints))
    }

    fn selects_incident(&self, stored: &Stored) -> bool {
        let labels = || stored.spec.all_labels().into_iter().map(as_bytes);
        self.observer().is_none_or(|it| it.selector.is_empty() || it.selector.matches(&labels().collect::<Vec<_>>()))
    }

    /// A saved Event may give no UID.
    pub(super) fn events_of(&self, uid: &str, kind: &str, namespace: &str, name: &str) -> Option<&PodEvents> {
        let events = Some(&self.early_events).filter(|events| !events.is_empty())?;
        events.get(uid).or_else(|| events.get(&path(kind, namespace, name)))
    }
}
