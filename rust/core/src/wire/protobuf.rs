//! A zero-copy protobuf reader, and the envelope that Kubernetes puts around an object.

use std::borrow::Cow;

use super::source::{Bytes, Raw, Result, Source, fields};
use super::{Error, Fault};
use crate::time::Time;

pub const MAGIC: &[u8] = b"k8s\0";

const VARINT: u8 = 0;
const FIXED64: u8 = 1;
pub const DELIMITED: u8 = 2;
const FIXED32: u8 = 5;
/// Not a wire type: all the remaining bytes are one message.
const WHOLE: u8 = 8;

pub struct Protobuf<'a> {
    rest: &'a [u8],
    wire_type: u8,
}

impl<'a> Protobuf<'a> {
    pub fn new(message: &'a [u8]) -> Self {
        Self { rest: message, wire_type: WHOLE }
    }

    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Result<u64> {
        match *self.rest {
            [low, ref rest @ ..] if low < 0x80 => {
                self.rest = rest;
                Ok(low.into())
            }
            [low, high, ref rest @ ..] if high < 0x80 => {
                self.rest = rest;
                Ok(u64::from(low & 0x7f) | u64::from(high) << 7)
            }
            _ => {
                let (value, rest) = long_varint(self.rest)?;
                self.rest = rest;
                Ok(value)
            }
        }
    }

    /// Moves on to the next field, and returns its number and wire type.
    #[inline(always)]
    pub fn tag(&mut self) -> Result<(u64, u8)> {
        let tag = self.varint()?;
        self.wire_type = tag.to_le_bytes()[0] & 7;
        Ok((tag >> 3, self.wire_type))
    }

    #[inline(always)]
    fn take(&mut self, count: u64) -> Result<&'a [u8]> {
        let count = usize::try_from(count).unwrap_or(usize::MAX);
        let (taken, rest) = self.rest.split_at_checked(count).ok_or(Fault::CutOff)?;
        self.rest = rest;
        Ok(taken)
    }

    #[inline(always)]
    pub fn payload(&mut self) -> Result<&'a [u8]> {
        match self.wire_type {
            DELIMITED => {
                let length = self.varint()?;
                self.take(length)
            }
            WHOLE => Ok(std::mem::take(&mut self.rest)),
            _ => Err(Fault::Expected("a string or a message").into()),
        }
    }
}

fn long_varint(bytes: &[u8]) -> Result<(u64, &[u8])> {
    // Most are the seconds of a time.
    if let Some((&[a, b, c, d, e], rest)) = bytes.split_first_chunk()
        && a & b & c & d & !e >= 0x80
    {
        let low = u64::from(u32::from_le_bytes([a, b, c, d]));
        let pairs = low & 0x007f_007f | (low & 0x7f00_7f00) >> 1;
        return Ok((pairs & 0x3fff | (pairs & 0x3fff_0000) >> 2 | u64::from(e) << 28, rest));
    }
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Ok((value, &bytes[index + 1..]));
        }
    }
    Err(if bytes.len() < 10 { Fault::CutOff } else { Fault::Protobuf("an endless number") }.into())
}

/// For bytes known to be complete: running out inside them is damage, and more will not mend it.
pub fn sealed(error: Error) -> Error {
    if error.is_cut_off() { Fault::Protobuf("a field overruns its message").into() } else { error }
}

/// Opens a `runtime.Unknown`, and returns the kind and the object's own bytes.
pub fn open_envelope(bytes: &[u8]) -> Result<(Bytes<'_>, &[u8])> {
    let mut source = Protobuf::new(bytes.strip_prefix(MAGIC).ok_or(Fault::Protobuf("no k8s prefix"))?);
    let (mut kind, mut raw) = (Bytes::default(), None);
    fields!(source {
        1 "typeMeta" => kind = type_kind(source)?,
        2 "raw" => raw = Some(source.payload()?),
    })?;
    Ok((kind, raw.ok_or(Fault::CutOff)?))
}

/// The kind in a `runtime.TypeMeta`.
pub fn type_kind<'a>(source: &mut Protobuf<'a>) -> Result<Bytes<'a>> {
    let mut kind = Bytes::default();
    fields!(source { 2 "kind" => kind = source.bytes()? })?;
    Ok(kind)
}

impl<'a> Source<'a> for Protobuf<'a> {
    #[inline(always)]
    fn message(&mut self, _: impl Fn(&[u8]) -> u64, mut visit: impl FnMut(&mut Self, u64) -> Result) -> Result {
        let mut inner = Self::new(self.payload()?);
        while !inner.rest.is_empty() {
            let (number, _) = inner.tag()?;
            visit(&mut inner, number)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn repeated(&mut self, mut visit: impl FnMut(&mut Self) -> Result) -> Result {
        visit(self)
    }

    #[inline(always)]
    fn entries(&mut self, mut visit: impl FnMut(Bytes<'a>, Bytes<'a>)) -> Result {
        let (source, mut key, mut value) = (self, &[][..], &[][..]);
        fields!(source { 1 "key" => key = source.payload()?, 2 "value" => value = source.payload()? })?;
        visit(key.into(), value.into());
        Ok(())
    }

    fn quantities(&mut self, mut visit: impl FnMut(Bytes<'a>, Bytes<'a>)) -> Result {
        let (source, mut key, mut value) = (self, &[][..], &[][..]);
        fields!(source {
            1 "key" => key = source.payload()?,
            2 "value" => fields!(source { 1 "string" => value = source.payload()? })?,
        })?;
        visit(key.into(), value.into());
        Ok(())
    }

    fn int32s(&mut self, into: &mut Vec<i32>) -> Result {
        if self.wire_type == VARINT {
            return self.int32().map(|value| into.push(value));
        }
        let mut packed = Self { rest: self.payload()?, wire_type: VARINT };
        while !packed.rest.is_empty() {
            into.push(packed.int32()?);
        }
        Ok(())
    }

    #[inline(always)]
    fn bytes(&mut self) -> Result<Bytes<'a>> {
        self.payload().map(Cow::Borrowed)
    }

    #[inline(always)]
    fn int(&mut self) -> Result<i64> {
        if self.wire_type != VARINT {
            return Err(Fault::Expected("an integer").into());
        }
        self.varint().map(u64::cast_signed)
    }

    #[inline(always)]
    fn bool(&mut self) -> Result<bool> {
        Ok(self.int()? != 0)
    }

    #[inline(always)]
    fn time(&mut self) -> Result<Option<Time>> {
        let (source, mut seconds, mut nanos) = (self, 0, 0);
        fields!(source { 1 "seconds" => seconds = source.int()?, 2 "nanos" => nanos = source.int()? })?;
        Ok(Time::from_millis(seconds.saturating_mul(1000).saturating_add(nanos / 1_000_000)).if_real())
    }

    fn unread(&mut self) -> Result<Raw<'a>> {
        self.payload().map(Raw::Protobuf)
    }

    #[inline(always)]
    fn skip(&mut self) -> Result {
        match self.wire_type {
            DELIMITED => self.payload().map(drop),
            VARINT => self.varint().map(drop),
            FIXED64 => self.take(8).map(drop),
            FIXED32 => self.take(4).map(drop),
            _ => Err(Fault::Protobuf("an unknown wire type").into()),
        }
    }
}
