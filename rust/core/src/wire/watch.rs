//! A watch response, fed in chunks that may be split anywhere.

use super::json::Json;
use super::protobuf::{Protobuf, open_envelope, sealed};
use super::schema::{json_pod, protobuf_pod};
use super::source::{Bytes, Result, Source, fields};
use super::{Carry, Fault, Item, MAX_OBJECT_BYTES, Refusal, steps};

#[derive(Debug)]
pub enum Event<'a> {
    /// Added or modified.
    Applied(Item<'a>),
    Deleted(Item<'a>),
    /// Only the resource version means anything.
    Bookmark(Item<'a>),
    Error(Refusal),
}

#[derive(Default)]
pub struct WatchDecoder {
    carry: Carry,
}

impl WatchDecoder {
    /// Calls `sink` with each event that `chunk` completes. After an error the stream is lost.
    pub fn feed(&mut self, chunk: &[u8], mut sink: impl FnMut(Event)) -> Result {
        let step = |bytes: &[u8]| match bytes[0] {
            // The first byte of a length of at most 16 MiB.
            0 | 1 => protobuf_frame(bytes, &mut sink),
            byte if byte.is_ascii_whitespace() => Ok(1),
            _ => json_frame(bytes, &mut sink),
        };
        self.carry.feed(chunk, |bytes| steps(bytes, step))
    }
}

fn protobuf_frame(bytes: &[u8], sink: &mut impl FnMut(Event)) -> Result<usize> {
    let (length, rest) = bytes.split_first_chunk().ok_or(Fault::CutOff)?;
    let length = u32::from_be_bytes(*length) as usize;
    if length > MAX_OBJECT_BYTES {
        return Err(Fault::TooLarge.into());
    }
    let frame = rest.get(..length).ok_or(Fault::CutOff)?;
    sink(protobuf_event(frame).map_err(sealed)?);
    Ok(4 + length)
}

fn protobuf_event(frame: &[u8]) -> Result<Event<'_>> {
    let (mut source, mut kind, mut object) = (Protobuf::new(frame), Bytes::default(), &[][..]);
    fields!(source {
        1 "type" => kind = source.bytes()?,
        2 "object" => fields!(source { 1 "raw" => object = source.payload()? })?,
    })?;
    let (_, object) = open_envelope(object)?;
    if *kind == *b"ERROR" {
        Refusal::read(&mut Protobuf::new(object)).map(Event::Error)
    } else {
        event(&kind, protobuf_pod(object))
    }
}

fn json_frame(bytes: &[u8], sink: &mut impl FnMut(Event)) -> Result<usize> {
    let (mut json, mut kind, mut object) = (Json::new(bytes), Bytes::default(), None);
    fields!(json {
        1 "type" => kind = json.bytes()?,
        2 "object" => object = Some((*json, json_pod(json)?)),
    })?;
    let (mut start, item) = object.ok_or(Fault::Expected("a watch event"))?;
    sink(if *kind == *b"ERROR" { Event::Error(Refusal::read(&mut start)?) } else { event(&kind, item)? });
    Ok(json.position())
}

fn event<'a>(kind: &[u8], item: Item<'a>) -> Result<Event<'a>> {
    match kind {
        b"ADDED" | b"MODIFIED" => Ok(Event::Applied(item)),
        b"DELETED" => Ok(Event::Deleted(item)),
        b"BOOKMARK" => Ok(Event::Bookmark(item)),
        _ => Err(Fault::Expected("a known type of watch event").into()),
    }
}
