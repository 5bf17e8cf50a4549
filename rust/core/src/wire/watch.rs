//! A watch response, fed in chunks that may be split anywhere.

use super::json::Json;
use super::protobuf::{Protobuf, open_envelope, sealed};
use super::source::{Bytes, Result, Source, fields};
use super::{Carry, Fault, Item, Kind, MAX_OBJECT_BYTES, Refusal, json_object, protobuf_object, steps};

#[derive(Debug)]
pub enum WatchEvent<T> {
    /// Added or modified.
    Applied(Item<T>),
    Deleted(Item<T>),
    /// Only the resource version means anything.
    Bookmark(Item<T>),
    Error(Refusal),
}

#[derive(Default)]
pub struct WatchDecoder {
    carry: Carry,
}

impl WatchDecoder {
    /// Calls `sink` with each event that `chunk` completes. After an error the stream is lost.
    pub fn feed<K: Kind>(&mut self, chunk: &[u8], mut sink: impl FnMut(WatchEvent<K::Object<'_>>)) -> Result {
        let mut step = |bytes: &[u8]| match bytes[0] {
            // The first byte of a length of at most 16 MiB.
            0 | 1 => protobuf_frame::<K>(bytes, &mut sink),
            byte if byte.is_ascii_whitespace() => Ok(1),
            _ => json_frame::<K>(bytes, &mut sink),
        };
        self.carry.feed(chunk, |bytes| steps(bytes, &mut step))
    }
}

fn protobuf_frame<K: Kind>(bytes: &[u8], sink: &mut impl FnMut(WatchEvent<K::Object<'_>>)) -> Result<usize> {
    let (length, rest) = bytes.split_first_chunk().ok_or(Fault::CutOff)?;
    let length = u32::from_be_bytes(*length) as usize;
    if length > MAX_OBJECT_BYTES {
        return Err(Fault::TooLarge.into());
    }
    let frame = rest.get(..length).ok_or(Fault::CutOff)?;
    sink(protobuf_event::<K>(frame).map_err(sealed)?);
    Ok(4 + length)
}

fn protobuf_event<K: Kind>(frame: &[u8]) -> Result<WatchEvent<K::Object<'_>>> {
    let (mut source, mut kind, mut object) = (Protobuf::new(frame), Bytes::default(), &[][..]);
    fields!(source {
        1 "type" => kind = source.bytes()?,
        2 "object" => fields!(source { 1 "raw" => object = source.payload()? })?,
    })?;
    let (_, object) = open_envelope(object)?;
    if *kind == *b"ERROR" {
        Refusal::read(&mut Protobuf::new(object)).map(WatchEvent::Error)
    } else {
        event(&kind, protobuf_object::<K>(object))
    }
}

fn json_frame<K: Kind>(bytes: &[u8], sink: &mut impl FnMut(WatchEvent<K::Object<'_>>)) -> Result<usize> {
    let (mut json, mut kind, mut object) = (Json::new(bytes), Bytes::default(), None);
    fields!(json {
        1 "type" => kind = json.bytes()?,
        2 "object" => object = Some((*json, json_object::<K>(json)?)),
    })?;
    let (mut start, item) = object.ok_or(Fault::Expected("a watch event"))?;
    sink(if *kind == *b"ERROR" { WatchEvent::Error(Refusal::read(&mut start)?) } else { event(&kind, item)? });
    Ok(json.position())
}

fn event<T>(kind: &[u8], item: Item<T>) -> Result<WatchEvent<T>> {
    match kind {
        b"ADDED" | b"MODIFIED" => Ok(WatchEvent::Applied(item)),
        b"DELETED" => Ok(WatchEvent::Deleted(item)),
        b"BOOKMARK" => Ok(WatchEvent::Bookmark(item)),
        _ => Err(Fault::Expected("a known type of watch event").into()),
    }
}
