//! An object of an engine's kind, as it is kept.

use compact_str::CompactString;

use super::engines::{Reading, kueue};
use super::{Behaviour, Engine, Nature, Terms, gang_selector};
use crate::api::meta::{Labels, Meta, OwnerRef, Uid, as_bytes, as_text};
use crate::api::object::Object;
use crate::api::pod::Pod;
use crate::text::{excerpt, shell_word};
use crate::time::Time;
use crate::wire::{Result, Text};

/// Of its annotations, and of its template's labels.
const MAX_KEYS: usize = 32;

#[derive(Debug)]
pub struct Owner {
    pub engine: &'static Engine,
    pub namespace: CompactString,
    pub name: CompactString,
    /// Empty for a manifest.
    pub uid: Uid,
    pub parent: Option<Box<OwnerRef>>,
    pub created: Option<Time>,
    /// When it was deleted, and its finalizers.
    pub deletion: Option<Box<(Time, String)>>,
    /// The keys of its own annotations that begin with `lastcall/`. They count only on its template.
    pub annotation_keys: Box<[String]>,
    /// Of its first pod template.
    pub pod_labels: Box<Labels<'static>>,
    pub pod_annotations: Box<[(Text<'static>, Text<'static>)]>,
    /// The selector that it was read with covers every one of its templates.
    pub pods_are_selected: bool,
    is_in_a_queue: bool,
    pub behaviour: Box<dyn Behaviour>,
}

impl Owner {
    pub fn read(engine: &'static Engine, object: &Object, selects: impl Fn(&Labels) -> bool) -> Result<Self> {
        let (meta, Reading { behaviour, templates }) = (&object.meta, (engine.read)(object)?);
        let keys = meta.annotations.iter().map(|(key, _)| key).filter(|key| key.starts_with("lastcall/"));
        let first = templates.first().unwrap_or(meta);
        let annotations = first.annotations.iter().filter(|(key, _)| key != "lastcall/progress-pattern");
        Ok(Self {
            engine,
            namespace: (*meta.namespace).into(),
            name: (*meta.name).into(),
            uid: (*meta.uid).into(),
            parent: meta.owner.as_ref().map(|owner| Box::new(owner.into())),
            created: meta.created,
            deletion: meta.deletion.map(|at| Box::new((at, excerpt(&meta.finalizers.join(", "), 300).into_owned()))),
            annotation_keys: keys.take(MAX_KEYS).map(|key| excerpt(key, 80).into_owned()).collect(),
            pod_labels: telling_labels(&first.labels).map(as_bytes).collect(),
            pod_annotations: kept(annotations.cloned()).map(|(key, value)| (key.into(), value.into())).collect(),
            pods_are_selected: selects(&first.labels) && templates.iter().all(|template| selects(&template.labels)),
            is_in_a_queue: meta.label(kueue::QUEUE_LABEL).is_some(),
            behaviour,
        })
    }

    pub fn terms(&self) -> &Terms {
        self.behaviour.terms()
    }

    pub fn bears_on_pods(&self) -> bool {
        self.engine.pods.is_none() || self.terms().bear_on_pods() || !self.annotation_keys.is_empty()
    }

    pub fn path(&self) -> String {
        self.engine.path(&self.namespace, &self.name)
    }

    /// An Event's reference is matched by its UID, so any version will do.
    pub fn reference(&self) -> OwnerRef {
        let Engine { group, versions, kind, .. } = self.engine;
        let (api_version, name) = (format!("{group}/{}", versions[0]).into(), (*self.name).into());
        OwnerRef { api_version, kind: (*kind).into(), name, uid: self.uid.clone() }
    }

    /// That of its own owner, if lastcall knows that kind.
    pub fn parent_engine(&self) -> Option<&'static Engine> {
        self.parent.as_ref().and_then(|parent| Engine::of(&parent.api_version, &parent.kind))
    }

    /// It is a part of what its parent is for, as a Job is of its `JobSet`. A workflow may start one and move on.
    pub fn serves_its_parent(&self) -> bool {
        self.parent_engine().is_some_and(|parent| parent.owns.contains(&self.engine.kind))
    }

    /// The other kinds that it takes to judge it.
    pub fn related_engines(&self) -> impl Iterator<Item = &'static Engine> {
        let children = self.engine.owns.iter().filter_map(|kind| Engine::of("", kind));
        let parent = self.parent_engine().filter(|parent| parent.nature == Nature::Run);
        children.chain(parent).chain(self.is_in_a_queue.then_some(&kueue::WORKLOAD))
    }

    /// A pod such as it would create, as far as the metadata goes.
    pub fn blank_pod(&self) -> Pod<'_> {
        let (labels, annotations) = (self.pod_labels.to_vec(), self.pod_annotations.to_vec());
        Pod {
            meta: Meta { namespace: (*self.namespace).into(), labels, annotations, ..Meta::default() },
            ..Pod::default()
        }
    }

    /// A label selector that covers its pods and the rest of their gang.
    pub fn gang_selector(&self) -> String {
        let of_a_group = self.engine.pods.as_ref().and_then(|_| gang_selector(&self.blank_pod()));
        of_a_group.unwrap_or_else(|| self.behaviour.selector().into())
    }

    /// For a hint.
    pub fn command(&self, verb: &str) -> String {
        let (kind, name, namespace) = (self.engine.names[0], shell_word(&self.name), shell_word(&self.namespace));
        format!("kubectl {verb} {kind} {name} -n {namespace}")
    }

    /// Why lastcall may not fail it for the sake of a pod whose owner has this `uid`.
    pub fn veto(&self, uid: &str) -> Option<&'static str> {
        if *self.uid != *uid || self.deletion.is_some() {
            Some("it has been deleted")
        } else if self.parent.is_some() && self.parent_engine().is_none_or(|it| it.nature != Nature::Standing) {
            Some("another controller owns it")
        } else {
            self.behaviour.veto()
        }
    }
}

/// Without a Job's own four, which are different for each and say nothing.
pub fn telling_labels<'l>(labels: &'l Labels) -> impl Iterator<Item = (String, String)> + use<'l> {
    let is_telling =
        |key: &str| !key.ends_with("controller-uid") && !matches!(key, "job-name" | "batch.kubernetes.io/job-name");
    kept(as_text(labels).filter(move |(key, _)| is_telling(key)))
}

fn kept<'p>(pairs: impl Iterator<Item = (Text<'p>, Text<'p>)>) -> impl Iterator<Item = (String, String)> {
    let short = |text: Text| excerpt(&text, 320).into_owned();
    pairs.take(MAX_KEYS).map(move |(key, value)| (short(key), short(value)))
}
