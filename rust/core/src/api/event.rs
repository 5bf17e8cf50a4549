//! An `Event`: of `events.k8s.io/v1` in either format, or of the core API as JSON.

use super::meta::Meta;
use crate::time::Time;
use crate::wire::{Identity, Kind, Result, Source, Text, fields};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event<'a> {
    pub meta: Meta<'a>,
    pub regarding: Reference<'a>,
    pub warning: bool,
    pub reason: Text<'a>,
    pub note: Text<'a>,
    /// The component that reported it, such as `kubelet`.
    pub reporter: Text<'a>,
    /// When it last happened, by its reporter's clock.
    pub at: Option<Time>,
    pub first: Option<Time>,
    pub count: i32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reference<'a> {
    pub kind: Text<'a>,
    pub namespace: Text<'a>,
    pub name: Text<'a>,
    pub uid: Text<'a>,
    pub field_path: Text<'a>,
}

impl Reference<'_> {
    /// The `main` of `spec.containers{main}`.
    pub fn container(&self) -> Option<&str> {
        Some(self.field_path.strip_suffix('}')?.split_once('{')?.1)
    }
}

impl Kind for Event<'_> {
    const NAME: &'static str = "Event";
    type Object<'a> = Event<'a>;

    fn read<'a>(source: &mut impl Source<'a>, event: &mut Event<'a>) -> Result {
        let Event { meta, regarding, warning, reason, note, reporter, at, first, count } = event;
        let mut reported_by = |name: Text<'a>| {
            if !name.is_empty() {
                *reporter = name;
            }
        };
        fields!(source {
            1 "metadata" => meta.read(source)?,
            2 "eventTime" => *first = source.time()?.or(*first),
            3 "series" => fields!(source {
                1 "count" => *count = source.int32()?.max(*count),
                2 "lastObservedTime" => *at = source.time()?.max(*at),
            })?,
            4 "reportingController" | "reportingComponent" => reported_by(source.text()?),
            7 "reason" => *reason = source.text()?,
            8 "regarding" | "involvedObject" => fields!(source {
                1 "kind" => regarding.kind = source.text()?,
                2 "namespace" => regarding.namespace = source.text()?,
                3 "name" => regarding.name = source.text()?,
                4 "uid" => regarding.uid = source.text()?,
                7 "fieldPath" => regarding.field_path = source.text()?,
            })?,
            10 "note" | "message" => *note = source.text()?,
            11 "type" => *warning = *source.bytes()? == *b"Warning",
            12 "deprecatedSource" | "source" => fields!(source { 1 "component" => reported_by(source.text()?) })?,
            13 "deprecatedFirstTimestamp" | "firstTimestamp" => *first = source.time()?.or(*first),
            14 "deprecatedLastTimestamp" | "lastTimestamp" => *at = source.time()?.max(*at),
            15 "deprecatedCount" | "count" => *count = source.int32()?.max(*count),
        })?;
        *at = (*at).max(*first).or(meta.created);
        Ok(())
    }

    fn identity<'o>(event: &'o Event) -> Identity<'o> {
        event.meta.identity()
    }
}
