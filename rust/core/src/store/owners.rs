//! Keeps the objects of engines' kinds.

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashMap;

use super::indexes::Key;
use super::{Entry, Store, WatchState, key};
use crate::api::event::Event;
use crate::api::meta::{Labels, as_bytes};
use crate::api::object::Object;
use crate::plan::Mode;
use crate::rules::events::PodEvents;
use crate::time::Time;
use crate::wire::Unreadable;
use crate::workload::{Engine, Nature, Owner, engine_of, telling_labels};

/// By then a watch has either brought a new owner, or been found to be dead.
const LONGEST_LAG: Duration = Duration::from_secs(90);

/// One list and watch: of an engine's objects, in a scope.
pub type OwnerWatch = (&'static Engine, u16);

#[derive(Default)]
pub struct Owners {
    /// Those that could matter, by the key of their UID.
    kept: HashMap<Key, Box<KeptOwner>>,
    /// The same by the key of their path, for the kinds that labels can name.
    by_path: HashMap<Key, Key>,
    /// Each after the key of its parent's path.
    children: BTreeSet<(Key, Key)>,
    /// Every one that has been seen, with the list that last showed it, and whether it has succeeded or failed.
    seen: HashMap<Key, (u32, Option<bool>)>,
    watches: Vec<WatchStatus>,
    lists_begun: u32,
    /// The kinds that the work so far has called for.
    wanted: Vec<&'static Engine>,
}

pub struct KeptOwner {
    pub owner: Owner,
    /// The observer's selection covers it.
    pub is_selected: bool,
    pub events: Option<Box<PodEvents>>,
    /// Its own. Only history has a use for them.
    pub labels: Box<Labels<'static>>,
}

struct WatchStatus {
    of: OwnerWatch,
    state: WatchState,
    /// The numbers of its lists since the last complete one, which no other watch has.
    lists: Vec<u32>,
}

fn parents_path(owner: &Owner) -> Option<Key> {
    key(&owner.parent_engine()?.path(&owner.namespace, &owner.parent.as_ref()?.name))
}

impl Owners {
    pub fn get(&self, key: Key) -> Option<&KeptOwner> {
        self.kept.get(&key).map(Box::as_ref)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key, &KeptOwner)> {
        self.kept.iter().map(|(key, kept)| (*key, &**kept))
    }

    pub fn named(&self, engine: &Engine, namespace: &str, name: &str) -> Option<(Key, &KeptOwner)> {
        let key = *self.by_path.get(&key(&engine.path(namespace, name))?)?;
        Some((key, self.get(key)?))
    }

    /// Saved objects may lack their UIDs, and then go by name.
    pub fn children<'o>(&'o self, parent: &'o Owner) -> impl Iterator<Item = (Key, &'o KeptOwner)> {
        let path = key(&parent.path()).filter(|_| !self.children.is_empty());
        let keys = path.into_iter().flat_map(|path| self.children.range((path, Key::MIN)..=(path, Key::MAX)));
        keys.filter_map(|(_, key)| Some((*key, self.get(*key)?))).filter(|(_, child)| {
            child
                .owner
                .parent
                .as_ref()
                .is_some_and(|it| it.uid.is_empty() || parent.uid.is_empty() || *it.uid == *parent.uid)
        })
    }

    pub fn want(&mut self, engines: impl Iterator<Item = &'static Engine>) {
        for engine in engines {
            if !self.wanted.iter().any(|it| std::ptr::eq(*it, engine)) {
                self.wanted.push(engine);
            }
        }
    }

    pub fn is_behind(&self) -> bool {
        self.watches.iter().any(|watch| watch.state == WatchState::Down && watch.of.0.pods.is_some())
    }

    pub fn is_listing(&self) -> bool {
        self.watches.iter().any(|watch| watch.state == WatchState::Down)
    }

    pub fn is_watched(&self, engine: &Engine) -> bool {
        self.watches.iter().any(|watch| watch.of.0 == engine && watch.state != WatchState::Off)
    }

    pub fn exists(&self, key: Key) -> bool {
        self.seen.contains_key(&key)
    }

    /// None until it has ended.
    pub fn has_succeeded(&self, key: Key) -> Option<bool> {
        self.seen.get(&key)?.1
    }

    pub fn begin_list(&mut self, of: OwnerWatch) {
        self.lists_begun += 1;
        let number = self.lists_begun;
        self.watch(of).lists.push(number);
    }

    fn insert(&mut self, key: Key, mut kept: KeptOwner) {
        kept.owner.behaviour.forget_selector();
        if kept.owner.engine.pods.is_none() {
            self.by_path.extend(super::key(&kept.owner.path()).map(|path| (path, key)));
        }
        self.children.extend(parents_path(&kept.owner).map(|path| (path, key)));
        self.kept.insert(key, Box::new(kept));
    }

    fn take(&mut self, key: Key) -> Option<KeptOwner> {
        let kept = *self.kept.remove(&key)?;
        let path = kept.owner.engine.pods.is_none().then(|| super::key(&kept.owner.path())).flatten();
        if let Some(path) = path.filter(|path| self.by_path.get(path) == Some(&key)) {
            self.by_path.remove(&path);
        }
        if let Some(path) = parents_path(&kept.owner) {
            self.children.remove(&(path, key));
        }
        Some(kept)
    }

    fn watch(&mut self, of: OwnerWatch) -> &mut WatchStatus {
        let place = self.watches.iter().position(|watch| watch.of == of).unwrap_or_else(|| {
            self.watches.push(WatchStatus { of, state: WatchState::Off, lists: Vec::new() });
            self.watches.len() - 1
        });
        &mut self.watches[place]
    }
}

impl Store {
    /// One that cannot be read is done without, and returned.
    pub(super) fn apply_owner(
        &mut self,
        of: OwnerWatch,
        object: &Object,
        is_gone: bool,
        now: Time,
    ) -> Option<Unreadable> {
        let (engine, meta) = (of.0, &object.meta);
        let key = key(&meta.uid).or_else(|| key(&engine.path(&meta.namespace, &meta.name)))?;
        let owner = match Owner::read(engine, object, |labels| self.watches_pods_with(labels)) {
            Ok(owner) if !is_gone || self.keeps_ended() && owner.terms().end.is_some() => owner,
            read => {
                self.remove_owner(key);
                return read.err().filter(|_| !is_gone).map(|it| Unreadable::new(engine.kind, meta.identity(), &it));
            }
        };
        let list = self.owners.watch(of).lists.last().copied().unwrap_or_default();
        let succeeded = owner.terms().end.as_ref().map(|end| end.succeeded);
        let had_ended = self.owners.seen.insert(key, (list, succeeded)).is_some_and(|(_, before)| before.is_some());
        let (before, events) = self.owners.take(key).map(|kept| (kept.owner, kept.events)).unzip();
        let is_news = before
            .as_ref()
            .is_none_or(|it| (it.terms(), &it.annotation_keys) != (owner.terms(), &owner.annotation_keys));
        if is_news && (self.bears_on_every_pod(&owner) || before.is_some_and(|it| it.bears_on_pods())) {
            self.review_pods_under(key, &owner);
        } else if is_news && owner.parent.is_some() {
            let is_troubled = |slot: &_| self.pods.get(*slot).is_some_and(Entry::is_troubled);
            self.stale.extend(self.gangs.members(key).filter(is_troubled));
        }
        let is_opted_in = self.is_opted_in_by_template(&owner);
        if is_opted_in || self.gangs.get(key).is_some() || engine.pods.is_none() && owner.serves_its_parent() {
            self.owners.want(owner.related_engines());
        }
        // A controller keeps no others, as most would tell it nothing.
        let may_stall = (is_opted_in || self.policy.opt_in.is_some())
            && (!owner.behaviour.is_finished() || owner.deletion.is_some());
        let may_matter = may_stall || owner.bears_on_pods() || owner.parent.is_some() || self.gangs.has_ranks(key);
        let is_kept = may_matter || self.observer().is_some();
        let has_just_ended = succeeded.is_some() && !had_ended && self.follows_workloads();
        let wants_labels = has_just_ended || is_kept && (self.follows_workloads() || self.observer().is_some());
        let labels = if wants_labels { telling_labels(&meta.labels).map(as_bytes).collect() } else { Box::default() };
        if let Some(note) = has_just_ended.then(|| self.conclusion_of(key, &owner, &labels, now)).flatten() {
            self.history.note(note, now);
        }
        if is_kept {
            let events = events.flatten().or_else(|| self.early_events.get(&meta.uid).cloned().map(Box::new));
            self.owners.insert(key, KeptOwner { owner, is_selected: self.selects(meta), events, labels });
        }
        self.review_lineage(key, now);
        None
    }

    /// The parent of a `CronJob`'s run changes no verdict. It only names the workload, for pods that are told of.
    fn bears_on_every_pod(&self, owner: &Owner) -> bool {
        let only_names = owner.engine.pods.is_some()
            && owner.parent_engine().is_none_or(|parent| parent.nature == Nature::Standing)
            && self.observer().is_none();
        owner.bears_on_pods() || owner.parent.is_some() && !only_names
    }

    fn watches_pods_with(&self, labels: &Labels) -> bool {
        match &self.mode {
            Mode::Controller(installation) => installation.selector.matches(labels),
            Mode::Observer(observer) => observer.selector.matches(labels),
            Mode::Agent => false,
        }
    }

    /// A controller has all its pods, and is to tell of its trouble.
    pub(super) fn is_opted_in_by_template(&self, owner: &Owner) -> bool {
        let namespace = || self.policy.opt_in.as_ref().zip(self.namespaces.labels(&owner.namespace));
        owner.pods_are_selected || namespace().is_some_and(|(opt_in, labels)| opt_in.takes_all_of(labels))
    }

    pub(super) fn remove_owner(&mut self, key: Key) {
        self.owners.seen.remove(&key);
        self.review_lineage(key, Time::default());
        // A pod whose Job has gone keeps the verdict that its Job's end gave it.
        if let Some(kept) = self.owners.take(key).filter(|kept| kept.owner.engine.pods.is_none()) {
            self.review_pods_under(key, &kept.owner);
        }
    }

    /// Drops those that the list did not show.
    pub(super) fn end_owner_listing(&mut self, of: OwnerWatch) {
        let lists = &mut self.owners.watch(of).lists;
        let earlier: Vec<_> = lists.drain(..lists.len().saturating_sub(1)).collect();
        let missing = self.owners.seen.iter().filter(|(_, (list, _))| earlier.binary_search(list).is_ok());
        for key in missing.map(|(key, _)| *key).collect::<Vec<_>>() {
            self.remove_owner(key);
        }
    }

    pub(super) fn set_owners_watch(&mut self, of: OwnerWatch, state: WatchState) {
        self.owners.watch(of).state = state;
        // What a Job said of its pods' failures is still worth going by. The rest would only grow stale.
        if state == WatchState::Off && of.0.pods.is_none() {
            self.owners.begin_list(of);
            self.end_owner_listing(of);
        }
    }

    pub(super) fn apply_owners_event(&mut self, event: &Event, now: Time) {
        let (uid, Self { owners, early_events, policy, .. }) = (&event.regarding.uid, &mut *self);
        let Some(key) = key(uid).filter(|_| Engine::of("", &event.regarding.kind).is_some()) else { return };
        match owners.kept.get_mut(&key) {
            Some(kept) => kept.events.get_or_insert_default().add(event, Duration::ZERO, policy),
            None => early_events.of(uid).add(event, Duration::ZERO, policy),
        };
        self.review_lineage(key, now);
    }

    /// By its UID, or by its name where that is not known.
    pub(super) fn kept(&self, namespace: &str, engine: Option<&Engine>, name: &str, uid: &str) -> Option<&KeptOwner> {
        match key(uid) {
            Some(key) => self.owners.get(key),
            None => self.owners.named(engine?, namespace, name).map(|(_, kept)| kept),
        }
    }

    /// The kinds of owner that it takes to judge the work so far.
    pub fn wanted_engines(&self) -> &[&'static Engine] {
        &self.owners.wanted
    }

    /// Whether the pod has an owner that is yet to be heard of, and whose terms could hold it back.
    pub fn awaits_owner(&self, uid: &str, now: Time) -> bool {
        let is_unheard = |entry: &&Entry| entry.owner.is_some_and(|owner| !self.owners.seen.contains_key(&owner));
        let awaits = |entry: &Entry| {
            let pod = self.pods.unpack(entry)?;
            let watch =
                self.owners.watches.iter().find(|it| (Some(it.of.0), it.of.1) == (engine_of(&pod), entry.scope))?;
            Some(match watch.state {
                WatchState::Off => false,
                WatchState::Down => true,
                WatchState::Live => pod.meta.created > Some(now - LONGEST_LAG),
            })
        };
        self.entry(uid).filter(is_unheard).and_then(awaits) == Some(true)
    }
}
