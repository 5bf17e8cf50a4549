//! What a model needs from a wire format.

use std::borrow::Cow;

use bstr::{ByteSlice, ByteVec};

use super::Error;
use crate::time::Time;

pub type Result<T = ()> = std::result::Result<T, Error>;

pub type Text<'a> = Cow<'a, str>;

/// The content of a string, not yet checked to be UTF-8.
pub type Bytes<'a> = Cow<'a, [u8]>;

/// A message that is yet to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Raw<'a> {
    Json(&'a [u8]),
    Protobuf(&'a [u8]),
}

/// A cursor on one value. Each method consumes that value.
pub trait Source<'a>: Sized {
    /// Calls `visit` with each field's protobuf number, which `number` gives for a JSON key.
    fn message(&mut self, number: impl Fn(&[u8]) -> u64, visit: impl FnMut(&mut Self, u64) -> Result) -> Result;

    /// Calls `visit` on each element. Protobuf repeats the field instead, so there it is one.
    fn repeated(&mut self, visit: impl FnMut(&mut Self) -> Result) -> Result;

    /// Calls `visit` with each key and value of a map of strings.
    fn entries(&mut self, visit: impl FnMut(Bytes<'a>, Bytes<'a>)) -> Result;

    /// Calls `visit` with each key and value of a map of `resource.Quantity`.
    fn quantities(&mut self, visit: impl FnMut(Bytes<'a>, Bytes<'a>)) -> Result;

    fn int32s(&mut self, into: &mut Vec<i32>) -> Result;
    fn bytes(&mut self) -> Result<Bytes<'a>>;
    fn int(&mut self) -> Result<i64>;
    fn bool(&mut self) -> Result<bool>;
    fn time(&mut self) -> Result<Option<Time>>;
    fn skip(&mut self) -> Result;
    fn unread(&mut self) -> Result<Raw<'a>>;

    /// A string, or a number or boolean that hand-written YAML left unquoted.
    #[inline(always)]
    fn scalar(&mut self) -> Result<Bytes<'a>> {
        self.bytes()
    }

    #[inline(always)]
    fn text(&mut self) -> Result<Text<'a>> {
        Ok(lossy(self.bytes()?))
    }

    fn int32(&mut self) -> Result<i32> {
        self.int()?.try_into().map_err(|_| super::Fault::Expected("a 32-bit integer").into())
    }
}

/// A termination message can hold any bytes.
#[inline(always)]
pub fn lossy(bytes: Bytes<'_>) -> Text<'_> {
    match bytes {
        Cow::Borrowed(bytes) => bytes.to_str_lossy(),
        Cow::Owned(bytes) => bytes.into_string_lossy().into(),
    }
}

/// Reads a message: `NUMBER "jsonName" => expression` for each wanted field. The rest is skipped.
///
/// A field that two versions of an API name differently has both names: `"new" | "old"`.
macro_rules! fields {
    ($source:ident { $($number:literal $name:literal $(| $alias:literal)? => $read:expr),+ $(,)? }) => {
        $source.message(
            #[inline(always)]
            |key| $(if key == $name.as_bytes() $(|| key == $alias.as_bytes())? { $number } else)+ { 0 },
            #[inline(always)]
            |$source, number| match number {
                $($number => {
                    #[allow(clippy::redundant_closure_call)] // The closure scopes `?`.
                    let result = (|| -> $crate::wire::Result { $read; Ok(()) })();
                    result.map_err(|error| error.inside($name))
                })+
                _ => $source.skip(),
            },
        )
    };
}
pub(crate) use fields;
