//! Pods as people save them: a Pod, a list, an array, watch events or several of those in a row.

use super::json::Json;
use super::protobuf::{MAGIC, Protobuf, open_envelope};
use super::schema::{Draft, protobuf_pod};
use super::source::{Bytes, Result, Source, fields};
use super::{Error, Fault, Item, OddPod};
use crate::pod::Pod;

/// Lists of lists exist, but never deep ones.
const MAX_LIST_DEPTH: usize = 8;

/// What was made of each pod, in order, and the pods that could not be read.
pub struct Saved<T> {
    pub pods: Vec<T>,
    pub odd: Vec<OddPod>,
}

/// Maps each pod in `input` through `each`. Objects of other kinds are passed over.
pub fn read_saved<T>(input: &[u8], each: impl FnMut(&Pod) -> T) -> Result<Saved<T>> {
    let mut reader = Reader { each, saved: Saved { pods: Vec::new(), odd: Vec::new() } };
    if input.starts_with(MAGIC) {
        reader.protobuf(input)?;
    } else {
        let mut json = Json::new(input);
        reader.documents(&mut json).map_err(|error| error.on_line(json.line()))?;
    }
    Ok(reader.saved)
}

struct Reader<T, F> {
    each: F,
    saved: Saved<T>,
}

/// The top level of a JSON object, whose kind may come last, or never.
#[derive(Default)]
struct Object<'a> {
    kind: Bytes<'a>,
    api_version: Bytes<'a>,
    draft: Draft<'a>,
    /// Why it is no pod; an error only if it turns out to claim that it is.
    misfit: Option<Error>,
    holds_others: bool,
}

impl<T, F: FnMut(&Pod) -> T> Reader<T, F> {
    fn take(&mut self, item: Item) {
        match item {
            Ok(pod) if pod.ordinary().next().is_none() => {
                self.saved.odd.push(OddPod::new(&pod, &Fault::Expected("spec.containers").into()));
            }
            Ok(pod) => self.saved.pods.push((self.each)(&pod)),
            Err(odd) => self.saved.odd.push(odd),
        }
    }

    fn protobuf(&mut self, input: &[u8]) -> Result {
        let (kind, raw) = open_envelope(input)?;
        let mut source = Protobuf::new(raw);
        match &*kind {
            b"Pod" => self.take(protobuf_pod(raw)),
            b"PodList" => fields!(source { 2 "items" => self.take(protobuf_pod(source.payload()?)) })?,
            _ => {}
        }
        Ok(())
    }

    fn documents(&mut self, json: &mut Json) -> Result {
        loop {
            self.value(json, 0)?;
            if json.peek().is_err() {
                return Ok(());
            }
        }
    }

    fn value(&mut self, json: &mut Json, depth: usize) -> Result {
        let start = *json;
        if depth <= MAX_LIST_DEPTH {
            match json.peek()? {
                b'[' => return json.repeated(|json| self.value(json, depth + 1)),
                b'{' if self.object(json, depth)? => return Ok(()),
                _ => *json = start,
            }
        }
        json.skip()?;
        let error = Error::from(Fault::Expected("a Kubernetes object"));
        if depth == 0 || depth > MAX_LIST_DEPTH {
            return Err(error);
        }
        self.saved.odd.push(OddPod::new(&Pod { name: "without a name".into(), ..Pod::default() }, &error));
        Ok(())
    }

    /// False if the object is not one of Kubernetes.
    fn object(&mut self, json: &mut Json, depth: usize) -> Result<bool> {
        let before = (self.saved.pods.len(), self.saved.odd.len());
        let mut it = Object::default();
        json.members(|json, key| {
            let start = *json;
            let read = match &*key {
                b"kind" => json.bytes().map(|kind| it.kind = kind),
                b"apiVersion" => json.bytes().map(|version| it.api_version = version),
                b"metadata" => it.draft.metadata(json).map_err(|error| error.inside("metadata")),
                b"spec" => it.draft.spec(json).map_err(|error| error.inside("spec")),
                b"status" => it.draft.status(json).map_err(|error| error.inside("status")),
                b"items" | b"object" => {
                    it.holds_others = true;
                    return self.value(json, depth + 1);
                }
                _ => json.skip(),
            };
            match read {
                Err(error) if matches!(error.fault(), Fault::Expected(_)) => {
                    it.misfit.get_or_insert(error);
                    *json = start;
                    json.skip()
                }
                other => other,
            }
        })?;

        let is_core = !it.api_version.contains(&b'/');
        let is_pod = match &*it.kind {
            b"" if it.holds_others => return Ok(true),
            b"List" | b"PodList" if is_core => return Ok(true),
            // The items of a typed list have no kind.
            b"" if it.draft.pod.containers.is_empty() && (depth == 0 || it.draft.pod.name.is_empty()) => {
                return Ok(false);
            }
            b"" | b"Pod" => is_core,
            // No other core kind has containers, so this is a misspelt pod.
            _ if is_core && !it.draft.pod.containers.is_empty() => {
                it.misfit = Some(Error::from(Fault::Expected("Pod")).inside("kind"));
                true
            }
            _ => false,
        };
        // Whatever looked like pods inside it was something else.
        self.saved.pods.truncate(before.0);
        self.saved.odd.truncate(before.1);
        if is_pod {
            self.take(match it.misfit {
                Some(error) => Err(OddPod::new(&it.draft.pod, &error)),
                None => Ok(it.draft.finish()),
            });
        }
        Ok(true)
    }
}
