//! Objects as people save them: one alone, a list, an array, watch events or several of those in a row.

use super::event::Event;
use super::namespace::Namespace;
use super::node::Node;
use super::pod::{Draft, Pod};
use crate::wire::{
    Bytes, Error, Fault, Identity, Item, Json, Kind, MAGIC, Protobuf, Raw, Result, Source, Text, Unreadable, fields,
    json_object, logs_in, lossy, open_envelope, protobuf_object, without_farewell,
};

/// Lists of lists exist, but never deep ones.
const MAX_LIST_DEPTH: usize = 8;
const MAX_OBJECTS: usize = 1_000_000;
/// To read a few and then judge them is faster than to alternate, as the code for both does not fit in the cache.
const PODS_AT_ONCE: usize = 6;

/// What was made of each pod, in order, and what was saved beside the pods.
pub struct Saved<'a, T> {
    pub pods: Vec<T>,
    pub events: Vec<Event<'a>>,
    pub nodes: Vec<Node<'a>>,
    pub namespaces: Vec<Namespace<'a>>,
    pub others: Vec<Other<'a>>,
    pub unreadable: Vec<Unreadable>,
}

/// An object of a kind that has no model here.
pub struct Other<'a> {
    /// Empty where the input does not say.
    pub api_version: Text<'a>,
    pub kind: Text<'a>,
    pub whole: Raw<'a>,
}

impl<T> Saved<'_, T> {
    pub fn facts(&self) -> usize {
        self.events.len() + self.nodes.len() + self.namespaces.len()
    }

    fn check_count(&self) -> Result {
        let count = self.pods.len() + self.unreadable.len() + self.others.len() + self.facts();
        if count > MAX_OBJECTS { Err(Fault::TooMany.into()) } else { Ok(()) }
    }
}

/// Maps each pod in `input` through `each`.
pub fn read_saved<T>(input: &[u8], mut each: impl FnMut(&Pod) -> T) -> Result<Saved<'_, T>> {
    let mut made = Vec::new();
    let Saved { pods, events, nodes, namespaces, others, unreadable } = read(input, &mut |place, pod| {
        made.truncate(place);
        made.push(each(pod));
    })?;
    made.truncate(pods.len());
    Ok(Saved { pods: made, events, nodes, namespaces, others, unreadable })
}

/// It is not generic, as the readers are large. `each` also gets the pod's place, which takes back any from there on.
fn read<'a>(input: &'a [u8], each: &mut dyn FnMut(usize, &Pod)) -> Result<Saved<'a, ()>> {
    let (pods, events, nodes, namespaces, others, unreadable) = Default::default();
    let saved = Saved { pods, events, nodes, namespaces, others, unreadable };
    let mut reader = Reader { each, saved };
    if input.starts_with(MAGIC) {
        reader.protobuf(input)?;
    } else {
        reader.documents(without_farewell(input))?;
    }
    reader.saved.check_count().map(|()| reader.saved)
}

struct Reader<'a, 'e> {
    each: &'e mut dyn FnMut(usize, &Pod),
    saved: Saved<'a, ()>,
}

impl<'a> Reader<'a, '_> {
    fn take(&mut self, pod: &Pod) {
        if pod.ordinary().next().is_none() {
            self.refuse(pod.meta.identity(), &Fault::Expected("spec.containers").into());
        } else {
            (self.each)(self.saved.pods.len(), pod);
            self.saved.pods.push(());
        }
    }

    fn protobuf_pods(&mut self, pods: &mut Vec<Item<Pod>>) -> Result {
        for pod in pods.iter().flatten() {
            self.take(pod);
        }
        self.saved.unreadable.extend(pods.drain(..).filter_map(Item::err));
        self.saved.check_count()
    }

    fn pod_list(&mut self, source: &mut Protobuf<'a>) -> Result {
        let mut pods = Vec::with_capacity(PODS_AT_ONCE);
        fields!(source { 2 "items" => {
            pods.push(protobuf_object::<Pod>(source.payload()?));
            if pods.len() == PODS_AT_ONCE {
                self.protobuf_pods(&mut pods)?;
            }
        }})?;
        self.protobuf_pods(&mut pods)
    }

    fn refuse(&mut self, pod: Identity, error: &Error) {
        self.saved.unreadable.push(Unreadable::new(Pod::NAME, pod, error));
    }

    /// The two Event APIs share a kind but not their field numbers, so Events are read only from JSON.
    fn protobuf(&mut self, input: &'a [u8]) -> Result {
        let (kind, raw) = open_envelope(input)?;
        let mut source = Protobuf::new(raw);
        match &*kind {
            b"Pod" => self.protobuf_pods(&mut vec![protobuf_object::<Pod>(raw)])?,
            b"PodList" => self.pod_list(&mut source)?,
            b"NodeList" => items::<Node>(raw, &mut self.saved.nodes)?,
            b"NamespaceList" => items::<Namespace>(raw, &mut self.saved.namespaces)?,
            b"Table" => return Err(Fault::Table.into()),
            _ => {
                let mut keep = |kind: &[u8], whole| {
                    let kind = lossy(kind.to_vec().into());
                    self.saved.others.push(Other { api_version: Text::default(), kind, whole });
                };
                match kind.strip_suffix(b"List") {
                    Some(kind) => fields!(source { 2 "items" => keep(kind, source.unread()?) })?,
                    None => keep(&kind, Raw::Protobuf(raw)),
                }
            }
        }
        Ok(())
    }

    /// A dump has logs between them.
    fn documents(&mut self, input: &'a [u8]) -> Result {
        let (mut json, mut logs) = (Json::new(input), Vec::new());
        loop {
            let line = |json: &Json| input[..json.position()].split(|&byte| byte == b'\n').count();
            self.value(&mut json, 0, b"").map_err(|error| error.on_line(line(&json)))?;
            while json.peek().is_ok_and(|next| next == b'=') {
                if logs.is_empty() {
                    logs = logs_in(input, json.position())?;
                }
                let Ok(log) = logs.binary_search_by_key(&json.position(), |log| log.start) else { break };
                json.advance(logs[log].len());
            }
            if json.peek().is_err() {
                return Ok(());
            }
        }
    }

    /// `implied` is the kind of a typed list's items, which have none of their own.
    fn value(&mut self, json: &mut Json<'a>, depth: usize, implied: &[u8]) -> Result {
        self.saved.check_count()?;
        let start = *json;
        if depth <= MAX_LIST_DEPTH {
            match json.peek()? {
                b'[' => return json.repeated(|json| self.value(json, depth + 1, implied)),
                b'{' if self.object(json, depth, implied)? => return Ok(()),
                _ => *json = start,
            }
        }
        json.skip()?;
        let error = Error::from(Fault::Expected("a Kubernetes object"));
        if depth == 0 || depth > MAX_LIST_DEPTH {
            return Err(error);
        }
        self.refuse(Identity { name: "without a name", ..Identity::default() }, &error);
        Ok(())
    }

    /// False if the object is not one of Kubernetes. Its kind may come last, or never, so it is first read as a pod.
    fn object(&mut self, json: &mut Json<'a>, depth: usize, implied: &[u8]) -> Result<bool> {
        let (mut again, before) = (*json, (self.saved.pods.len(), self.saved.unreadable.len()));
        let (mut kind, mut api_version, mut holds_others) = (Bytes::default(), Bytes::default(), false);
        // Why it is no pod; an error only if it turns out to claim that it is.
        let mut misfit = None;
        let mut pod = Pod::default();
        let mut draft = Draft::new(&mut pod);
        json.members(|json, key| {
            let start = *json;
            let read = match &*key {
                b"kind" => json.bytes().map(|it| kind = it),
                b"apiVersion" => json.bytes().map(|it| api_version = it),
                b"metadata" => draft.pod.meta.read(json).map_err(|error| error.inside("metadata")),
                b"spec" => draft.spec(json).map_err(|error| error.inside("spec")),
                b"status" => draft.status(json).map_err(|error| error.inside("status")),
                b"items" | b"object" => {
                    holds_others = true;
                    return self.value(json, depth + 1, kind.strip_suffix(b"List").unwrap_or_default());
                }
                _ => json.skip(),
            };
            match read {
                Err(error) if matches!(error.fault(), Fault::Expected(_)) => {
                    misfit.get_or_insert(error);
                    *json = start;
                    json.skip()
                }
                other => other,
            }
        })?;
        let trimmed = draft.trimmed_away();
        draft.finish();

        let is_core = !api_version.contains(&b'/');
        let kind = match &*kind {
            b"" if implied.is_empty() && depth > 0 && pod.containers.is_empty() => kind_by_shape(again),
            b"" => implied,
            kind => kind,
        };
        let is_pod = match kind {
            b"" if holds_others => return Ok(true),
            b"List" | b"PodList" if is_core => return Ok(true),
            b"Table" if api_version.starts_with(b"meta.k8s.io/") || is_core => return Err(Fault::Table.into()),
            // One that cannot be read is done without, like any fact that is missing.
            b"Event" if is_core || api_version.starts_with(b"events.k8s.io/") => {
                self.saved.events.extend(json_object::<Event>(&mut again)?);
                false
            }
            b"Node" if is_core => {
                self.saved.nodes.extend(json_object::<Node>(&mut again)?);
                false
            }
            b"Namespace" if is_core => {
                self.saved.namespaces.extend(json_object::<Namespace>(&mut again)?);
                false
            }
            b"" if pod.containers.is_empty() && (depth == 0 || pod.meta.name.is_empty()) => return Ok(false),
            b"" | b"Pod" => is_core,
            // No other core kind has containers, so this is a misspelt pod.
            _ if is_core && !pod.containers.is_empty() => {
                misfit = Some(Error::from(Fault::Expected("Pod")).inside("kind"));
                true
            }
            _ => {
                let (api_version, kind) = (lossy(api_version), lossy(kind.to_vec().into()));
                self.saved.others.push(Other { api_version, kind, whole: again.unread()? });
                false
            }
        };
        // Whatever looked like pods inside it was something else.
        self.saved.pods.truncate(before.0);
        self.saved.unreadable.truncate(before.1);
        match misfit.or_else(|| trimmed.filter(|_| !pod.containers.is_empty()).map(|what| Fault::Expected(what).into()))
        {
            Some(error) if is_pod => self.refuse(pod.meta.identity(), &error),
            None if is_pod => self.take(&pod),
            _ => {}
        }
        Ok(true)
    }
}

fn items<'a, K: Kind>(list: &'a [u8], into: &mut Vec<K::Object<'a>>) -> Result {
    let mut source = Protobuf::new(list);
    fields!(source { 2 "items" => into.extend(protobuf_object::<K>(source.payload()?)) })
}

/// For an item of a list whose kind comes after it, as in YAML, or never, as in an old `kubectl cluster-info dump`.
fn kind_by_shape(mut json: Json) -> &'static [u8] {
    let mut kind: &[u8] = b"";
    let _ = json.members(|json, key| match &*key {
        b"spec" | b"status" => json.members(|json, key| {
            match &*key {
                b"nodeInfo" => kind = b"Node",
                b"template" => kind = b"ReplicaSet",
                b"clusterIP" | b"externalName" | b"ports" => kind = b"Service",
                _ => {}
            }
            json.skip()
        }),
        b"involvedObject" => json.skip().map(|()| kind = b"Event"),
        _ => json.skip(),
    });
    kind
}
