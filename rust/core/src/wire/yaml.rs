//! Saved YAML to the JSON that the rest reads, in one pass. A tree, as `saphyr` builds, takes four times the memory.

use std::io::Write;

use foldhash::HashMap;
use saphyr_parser::{Event, Parser, ScalarStyle, Tag};

use super::dump::without_logs;
use super::json::{Json, MAX_DEPTH};
use super::{Source, fields};
use crate::fingerprint;
use crate::text::excerpt;

const MAX_BYTES: usize = 64 << 20;
const MAX_ALIAS_BYTES: usize = 64 << 20;
const SAVE: &str = "kubectl get pod NAME -o yaml";
const MERGE: &[u8] = b"<<";

type Result<T = ()> = std::result::Result<T, String>;

/// One line of JSON for each document. The error is a whole complaint.
pub fn yaml_to_json(input: &[u8]) -> Result<Vec<u8>> {
    let input = &*without_logs(input).map_err(|error| error.to_string())?;
    if input.len() > MAX_BYTES {
        return Err("the input is not JSON, and YAML is limited to 64 MiB".into());
    }
    // The parser would take a zero byte for the end.
    if input.contains(&0) {
        return Err("neither JSON nor YAML: it is binary".into());
    }
    // Text in a legacy code page only garbles messages, which is better than no verdict.
    let text = String::from_utf8_lossy(input);
    let mut writer = Writer::default();
    for parsed in Parser::new_from_str(&text) {
        let (event, span) = parsed.map_err(|error| not_yaml(error.info(), error.marker().line()))?;
        writer.take(event, span.start.line())?;
    }
    if writer.json.is_empty() { Err("the input is empty".into()) } else { Ok(writer.json) }
}

fn not_yaml(problem: &str, line: usize) -> String {
    format!("neither JSON nor YAML: {} at line {line}", excerpt(problem, 200))
}

#[derive(Default)]
struct Writer {
    json: Vec<u8>,
    document_start: usize,
    open: Vec<Open>,
    /// The fingerprints of the keys of the open mappings.
    keys: Vec<u64>,
    anchors: HashMap<usize, Vec<u8>>,
    alias_bytes: usize,
}

/// A list or a mapping that has yet to end.
struct Open {
    start: usize,
    anchor: usize,
    /// A mapping's are its keys and values by turns.
    children: usize,
    /// For a mapping, where its own begin in [`Writer::keys`].
    first_key: Option<usize>,
    merges: bool,
}

impl Writer {
    fn take(&mut self, event: Event, line: usize) -> Result {
        match event {
            Event::DocumentStart(_) => self.document_start = self.json.len(),
            Event::DocumentEnd if self.json[self.document_start..] == *b"null" => {
                self.json.truncate(self.document_start);
            }
            Event::DocumentEnd => {
                self.json.push(b'\n');
                check_whole(&self.json[self.document_start..])?;
            }
            Event::Scalar(text, style, anchor, tag) => {
                let is_plain = is_untyped(tag.as_deref(), line)? && style == ScalarStyle::Plain;
                let (is_key, start) = (self.begin_node(), self.json.len());
                write_scalar(&mut self.json, &text, is_plain && !is_key);
                self.end_node(start, anchor, is_key, line)?;
            }
            Event::Alias(anchor) => {
                let (is_key, start) = (self.begin_node(), self.json.len());
                let value = self.anchors.get(&anchor).ok_or_else(|| not_yaml("an alias inside its anchor", line))?;
                self.json.extend_from_slice(value);
                self.spend(start)?;
                self.end_node(start, 0, is_key, line)?;
            }
            Event::SequenceStart(anchor, ref tag) | Event::MappingStart(anchor, ref tag) => {
                is_untyped(tag.as_deref(), line)?;
                if self.begin_node() {
                    return Err(not_yaml("a key that is not text", line));
                }
                if self.open.len() == MAX_DEPTH as usize {
                    return Err(format!("nested deeper than {MAX_DEPTH} levels"));
                }
                let first_key = matches!(event, Event::MappingStart(..)).then_some(self.keys.len());
                self.open.push(Open { start: self.json.len(), anchor, children: 0, first_key, merges: false });
                self.json.push(if first_key.is_some() { b'{' } else { b'[' });
            }
            Event::SequenceEnd | Event::MappingEnd => self.close(line)?,
            _ => {}
        }
        Ok(())
    }

    /// Writes what goes before it. True if it is a key.
    fn begin_node(&mut self) -> bool {
        let Some(parent) = self.open.last_mut() else { return false };
        let is_value = parent.first_key.is_some() && parent.children % 2 == 1;
        if parent.children > 0 {
            self.json.push(if is_value { b':' } else { b',' });
        }
        parent.children += 1;
        parent.first_key.is_some() && !is_value
    }

    fn end_node(&mut self, start: usize, anchor: usize, is_key: bool, line: usize) -> Result {
        if let Some(parent) = self.open.last_mut().filter(|_| is_key) {
            let [b'"', key @ .., b'"'] = &self.json[start..] else {
                return Err(not_yaml("a key that is not text", line));
            };
            parent.merges |= key == MERGE;
            self.keys.push(fingerprint(key));
        }
        if anchor != 0 {
            self.spend(start)?;
            self.anchors.insert(anchor, self.json[start..].to_vec());
        }
        Ok(())
    }

    /// Aliases multiply, so each copy counts.
    fn spend(&mut self, start: usize) -> Result {
        self.alias_bytes += self.json.len() - start;
        if self.alias_bytes > MAX_ALIAS_BYTES { Err("YAML aliases expand to more than 64 MiB".into()) } else { Ok(()) }
    }

    fn close(&mut self, line: usize) -> Result {
        let Some(Open { start, anchor, first_key, merges, .. }) = self.open.pop() else { return Ok(()) };
        self.json.push(if first_key.is_some() { b'}' } else { b']' });
        if let Some(first_key) = first_key {
            let keys = &mut self.keys[first_key..];
            keys.sort_unstable();
            let repeats = keys.windows(2).any(|pair| pair[0] == pair[1]);
            self.keys.truncate(first_key);
            if repeats && self.open.is_empty() {
                return Err("the YAML has a key twice at its top; put a line with --- between two objects".into());
            }
            if repeats || merges {
                let mapping = self.json.split_off(start);
                flatten(&mapping, &mut self.json).map_err(|_| not_yaml("a merge of what is no mapping", line))?;
            }
        }
        self.end_node(start, anchor, false, line)
    }
}

/// False for `!!str`.
fn is_untyped(tag: Option<&Tag>, line: usize) -> Result<bool> {
    const KNOWN: [&str; 9] = ["str", "int", "float", "bool", "null", "timestamp", "binary", "map", "seq"];
    match tag {
        None => Ok(true),
        Some(tag) if tag.is_yaml_core_schema() && KNOWN.contains(&&*tag.suffix) => Ok(tag.suffix != "str"),
        Some(_) => Err(not_yaml("a tag that no Kubernetes object has", line)),
    }
}

/// Booleans are those of YAML 1.1, as for kubectl. A fraction stays text, as it may be a name or a version.
fn write_scalar(json: &mut Vec<u8>, text: &str, is_plain: bool) {
    let quote = |json: &mut Vec<u8>, text: &str| drop(serde_json::to_writer(json, text));
    match text {
        _ if !is_plain => quote(json, text),
        "" | "~" | "null" | "Null" | "NULL" => json.extend(b"null"),
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => json.extend(b"true"),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => json.extend(b"false"),
        _ => match text.parse::<i64>() {
            Ok(number) if text == "0" || !text.starts_with('0') => drop(write!(json, "{number}")),
            _ if is_time_with_no_zone(text) => quote(json, &format!("{text}Z")),
            _ => quote(json, text),
        },
    }
}

/// It is in UTC, by YAML's rules.
fn is_time_with_no_zone(text: &str) -> bool {
    text.as_bytes().get(13) == Some(&b':')
        && text.parse::<jiff::civil::DateTime>().is_ok()
        && text.parse::<jiff::Timestamp>().is_err()
}

/// Writes a mapping with each key once. The last of its own wins, and then the first that it merges.
fn flatten(mapping: &[u8], json: &mut Vec<u8>) -> super::Result {
    let (merges, mut entries): (Vec<_>, Vec<_>) =
        entries_of(mapping)?.into_iter().partition(|(key, ..)| **key == *MERGE);
    entries.reverse();
    for (_, value, _) in merges {
        let mut list = Json::new(value);
        if list.peek()? == b'[' {
            list.repeated(|list| entries_of(list.raw()?).map(|merged| entries.extend(merged)))?;
        } else {
            entries.extend(entries_of(value)?);
        }
    }
    let mut seen = foldhash::HashSet::default();
    let kept: Vec<_> = entries.into_iter().filter_map(|(key, _, entry)| seen.insert(key).then_some(entry)).collect();
    json.extend([&b"{"[..], &kept.join(&b','), b"}"].concat());
    Ok(())
}

/// The key, the value as it is written, and the two together.
type Entry<'j> = (super::Bytes<'j>, &'j [u8], &'j [u8]);

fn entries_of(mapping: &[u8]) -> super::Result<Vec<Entry<'_>>> {
    let (mut json, mut entries) = (Json::new(mapping), Vec::new());
    json.require(b'{', &super::Fault::Expected("an object"))?;
    let mut more = !json.eat(b'}')?;
    while more {
        let start = json.position();
        let (key, value) = (json.key()?, json.raw()?);
        entries.push((key, value, &mapping[start..json.position()]));
        more = json.more(b'}')?;
    }
    Ok(entries)
}

/// YAML has no closing bracket, but kubectl sorts its keys, so a cut loses the late ones.
fn check_whole(document: &[u8]) -> Result {
    let has = |object: &[u8], key: &str| {
        entries_of(object).is_ok_and(|all| all.iter().any(|it| *it.0 == *key.as_bytes() && it.1 != b"null"))
    };
    match document[0] {
        b'{' => {}
        b'[' => return Ok(()),
        _ => return Err(format!("expected a Kubernetes object, as JSON or YAML, but found plain text; use {SAVE}")),
    }
    let (mut json, mut needs_kind) = (Json::new(document), false);
    let (mut kind, mut metadata, mut status) = (&[][..], &[][..], &b"{}"[..]);
    fields!(json {
        1 "kind" => kind = json.raw()?,
        2 "apiVersion" | "items" => needs_kind = json.skip().is_ok(),
        3 "metadata" => metadata = json.raw()?,
        4 "status" => status = json.raw()?,
    })
    .map_err(|error| error.to_string())?;
    if kind.is_empty() && needs_kind {
        return Err("the YAML has no kind: it looks cut off".into());
    }
    let is_from_a_server = has(metadata, "resourceVersion") && has(metadata, "uid");
    if kind == b"\"Pod\"" && (is_from_a_server || status != b"{}") && !has(status, "phase") {
        return Err(format!("the pod has no status.phase: the YAML looks cut off; use all of {SAVE}"));
    }
    Ok(())
}
