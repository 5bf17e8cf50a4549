//! One page of a list, fed in chunks that may be split anywhere.
//!
//! Objects come out as they arrive, so a server that ignores `limit` costs no more memory.

use super::json::Json;
use super::protobuf::{DELIMITED, MAGIC, Protobuf, sealed, type_kind};
use super::source::{Result, Source, fields};
use super::{Carry, Fault, Identity, Item, Kind, json_object, protobuf_object, steps};

const NOT_A_LIST: Fault = Fault::Expected("a list of the kind that was asked for");

#[derive(Debug, Default, PartialEq, Eq)]
pub struct PageEnd {
    pub resource_version: String,
    /// Empty on the last page.
    pub continue_token: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Position {
    #[default]
    Start,
    /// Protobuf, before the envelope's payload.
    Envelope,
    /// Protobuf, with this many bytes of the list to come.
    Payload(u64),
    /// JSON, before a key of the list.
    Key,
    /// JSON, before an element of `items`.
    Element,
    End,
}

#[derive(Default)]
struct Page {
    place: Position,
    end: PageEnd,
}

#[derive(Default)]
pub struct ListDecoder {
    carry: Carry,
    page: Page,
}

impl ListDecoder {
    /// Calls `sink` with each object that `chunk` completes. After an error the page is lost.
    pub fn feed<K: Kind>(&mut self, chunk: &[u8], mut sink: impl FnMut(Item<K::Object<'_>>)) -> Result {
        self.carry.feed(chunk, |bytes| steps(bytes, |bytes| self.page.step::<K>(bytes, &mut sink)))
    }

    /// Fails unless the whole page was fed: a short one must never pass for a cluster with fewer objects.
    pub fn finish(self) -> Result<PageEnd> {
        match self.page {
            Page { place: Position::End, end } if end.resource_version.is_empty() => Err(NOT_A_LIST.into()),
            Page { place: Position::End, end } => Ok(end),
            _ => Err(Fault::CutOff.into()),
        }
    }
}

impl PageEnd {
    /// Reads a whole page of any kind for its end alone.
    pub fn of(page: &[u8]) -> Result<Self> {
        let mut decoder = ListDecoder::default();
        decoder.feed::<AnyKind>(page, |_| {})?;
        decoder.finish()
    }
}

struct AnyKind;

impl Kind for AnyKind {
    const NAME: &'static str = "";
    type Object<'a> = ();

    fn read<'a>(source: &mut impl Source<'a>, (): &mut ()) -> Result {
        source.message(|_| 0, |source, _| source.skip())
    }

    fn identity<'o>((): &'o Self::Object<'_>) -> Identity<'o> {
        Identity::default()
    }
}

impl Page {
    /// A step that runs out of bytes changes no place and emits nothing, so it can be repeated.
    fn step<K: Kind>(&mut self, bytes: &[u8], sink: &mut impl FnMut(Item<K::Object<'_>>)) -> Result<usize> {
        match self.place {
            Position::Start if bytes.starts_with(MAGIC) => {
                self.place = Position::Envelope;
                Ok(MAGIC.len())
            }
            Position::Start if MAGIC.starts_with(bytes) => Err(Fault::CutOff.into()),
            Position::Envelope | Position::Payload(_) => self.protobuf_step::<K>(bytes, sink),
            Position::Start | Position::Key | Position::Element => self.json_step::<K>(bytes, sink),
            Position::End => Ok(bytes.len()),
        }
    }

    fn protobuf_step<K: Kind>(&mut self, bytes: &[u8], sink: &mut impl FnMut(Item<K::Object<'_>>)) -> Result<usize> {
        let mut source = Protobuf::new(bytes);
        let used = |source: &Protobuf| bytes.len() - source.remaining();
        match (self.place, source.tag()?) {
            (Position::Envelope, (1, DELIMITED)) => {
                if !is_list_of::<K>(&type_kind(&mut Protobuf::new(source.payload()?)).map_err(sealed)?) {
                    return Err(NOT_A_LIST.into());
                }
            }
            (Position::Envelope, (2, DELIMITED)) => self.expect_payload(source.varint()?),
            (Position::Payload(left), (number, _)) => {
                match number {
                    1 => self.metadata(&mut Protobuf::new(source.payload()?)).map_err(sealed)?,
                    2 => sink(protobuf_object::<K>(source.payload()?)),
                    _ => source.skip()?,
                }
                let left = left.checked_sub(used(&source) as u64);
                self.expect_payload(left.ok_or(Fault::Protobuf("a field overruns the list"))?);
            }
            _ => source.skip()?,
        }
        Ok(used(&source))
    }

    fn expect_payload(&mut self, length: u64) {
        self.place = if length == 0 { Position::End } else { Position::Payload(length) };
    }

    fn json_step<K: Kind>(&mut self, bytes: &[u8], sink: &mut impl FnMut(Item<K::Object<'_>>)) -> Result<usize> {
        let mut json = Json::new(bytes);
        let after_value =
            |json: &mut Json| json.more(b'}').map(|more| if more { Position::Key } else { Position::End });
        self.place = match self.place {
            Position::Start => json.require(b'{', &NOT_A_LIST).map(|()| Position::Key)?,
            Position::Element => {
                let item = json_object::<K>(&mut json)?;
                let place = if json.more(b']')? { Position::Element } else { after_value(&mut json)? };
                sink(item);
                place
            }
            _ => match &*json.key()? {
                b"items" if json.eat(b'[')? => {
                    if json.eat(b']')? {
                        after_value(&mut json)?
                    } else {
                        Position::Element
                    }
                }
                b"kind" if !is_list_of::<K>(&json.clone().bytes()?) => return Err(NOT_A_LIST.into()),
                b"metadata" => self.metadata(&mut json).and_then(|()| after_value(&mut json))?,
                _ => json.skip().and_then(|()| after_value(&mut json))?,
            },
        };
        Ok(json.position())
    }

    fn metadata<'a>(&mut self, source: &mut impl Source<'a>) -> Result {
        fields!(source {
            2 "resourceVersion" => self.end.resource_version = source.text()?.into_owned(),
            3 "continue" => self.end.continue_token = source.text()?.into_owned(),
        })
    }
}

fn is_list_of<K: Kind>(kind: &[u8]) -> bool {
    kind.strip_suffix(b"List").is_some_and(|of| of.is_empty() || K::NAME.is_empty() || of == K::NAME.as_bytes())
}
