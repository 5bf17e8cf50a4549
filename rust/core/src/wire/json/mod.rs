//! A zero-copy JSON reader. What it skips it still validates, and it tells a cut from an error.

mod literals;
mod skip;
mod strings;

use std::borrow::Cow;

use wide::u8x16;

pub use skip::MAX_DEPTH;

use super::Fault;
use super::source::{Bytes, Raw, Result, Source};
use crate::time::Time;

#[derive(Clone, Copy)]
pub struct Json<'a> {
    /// The length of all the input.
    length: usize,
    rest: &'a [u8],
}

impl<'a> Json<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self { length: input.len(), rest: input }
    }

    pub fn position(&self) -> usize {
        self.length - self.rest.len()
    }

    /// Passes over bytes unseen.
    #[inline(always)]
    pub fn advance(&mut self, count: usize) {
        self.rest = &self.rest[count..];
    }

    /// What has been consumed since `start` was left.
    #[inline(always)]
    fn since(&self, start: &'a [u8]) -> &'a [u8] {
        &start[..start.len() - self.rest.len()]
    }

    /// Runs a slow path on a copy, so that the caller's cursor can stay in registers.
    #[inline(always)]
    fn aside<T>(&mut self, slow: impl FnOnce(&mut Self) -> T) -> T {
        let mut copy = *self;
        let result = slow(&mut copy);
        self.rest = copy.rest;
        result
    }

    /// The next byte that is not white space.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<u8> {
        match *self.rest {
            [byte, ..] if byte > b' ' => Ok(byte),
            _ => self.aside(Self::peek_past_space),
        }
    }

    #[inline(never)]
    fn peek_past_space(&mut self) -> Result<u8> {
        loop {
            match *self.rest.first().ok_or(Fault::CutOff)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.advance(1),
                byte => return Ok(byte),
            }
            // Indentation is most of what kubectl prints.
            if let Some(&block) = self.rest.first_chunk() {
                self.advance(u8x16::new(block).cmp_eq(u8x16::splat(b' ')).move_mask().trailing_ones() as usize);
            }
        }
    }

    /// Consumes `bytes` if they come next, with no white space before them.
    #[inline(always)]
    fn eat_exactly<const N: usize>(&mut self, bytes: &[u8; N]) -> bool {
        self.rest.strip_prefix(bytes).map(|rest| self.rest = rest).is_some()
    }

    /// Consumes `byte` if it is next.
    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> Result<bool> {
        Ok(self.eat_exactly(&[byte]) || self.peek()? == byte && self.eat_exactly(&[byte]))
    }

    #[inline(always)]
    pub fn require(&mut self, byte: u8, fault: &Fault) -> Result {
        if self.eat(byte)? { Ok(()) } else { Err((*fault).into()) }
    }

    /// After an element: true at a comma, false at the closing bracket.
    #[inline(always)]
    pub fn more(&mut self, close: u8) -> Result<bool> {
        if self.eat(b',')? {
            return Ok(true);
        }
        self.require(close, &Fault::Syntax("a comma or a closing bracket")).map(|()| false)
    }

    /// An object's key and its colon.
    #[inline(always)]
    pub fn key(&mut self) -> Result<Bytes<'a>> {
        self.require(b'"', &Fault::Syntax("a key in double quotes"))?;
        let key = self.string()?;
        self.require(b':', &Fault::Syntax("a colon"))?;
        Ok(key)
    }

    /// The next value, as it is written.
    pub fn raw(&mut self) -> Result<&'a [u8]> {
        let start = self.peek().map(|_| self.rest)?;
        self.skip().map(|()| self.since(start))
    }

    /// Calls `visit` on the value of each key. A null counts as an absent key.
    #[inline(always)]
    pub fn members(&mut self, mut visit: impl FnMut(&mut Self, Bytes<'a>) -> Result) -> Result {
        self.require(b'{', &Fault::Expected("an object"))?;
        let mut more = !self.eat(b'}')?;
        while more {
            let key = self.key()?;
            if self.peek()? == b'n' {
                self.literal()?;
            } else {
                visit(self, key)?;
            }
            more = self.more(b'}')?;
        }
        Ok(())
    }
}

impl<'a> Source<'a> for Json<'a> {
    #[inline(always)]
    fn message(&mut self, number: impl Fn(&[u8]) -> u64, mut visit: impl FnMut(&mut Self, u64) -> Result) -> Result {
        self.members(
            #[inline(always)]
            |json, key| visit(json, number(&key)),
        )
    }

    #[inline(always)]
    fn repeated(&mut self, mut visit: impl FnMut(&mut Self) -> Result) -> Result {
        self.require(b'[', &Fault::Expected("an array"))?;
        let mut more = !self.eat(b']')?;
        while more {
            visit(self)?;
            more = self.more(b']')?;
        }
        Ok(())
    }

    fn entries(&mut self, mut visit: impl FnMut(Bytes<'a>, Bytes<'a>)) -> Result {
        self.members(|json, key| json.scalar().map(|value| visit(key, value)))
    }

    fn quantities(&mut self, mut visit: impl FnMut(Bytes<'a>, Bytes<'a>)) -> Result {
        self.entries(&mut visit)
    }

    fn int32s(&mut self, into: &mut Vec<i32>) -> Result {
        self.repeated(|json| json.int32().map(|value| into.push(value)))
    }

    #[inline(always)]
    fn bytes(&mut self) -> Result<Bytes<'a>> {
        self.require(b'"', &Fault::Expected("a string"))?;
        self.string()
    }

    #[inline(always)]
    fn scalar(&mut self) -> Result<Bytes<'a>> {
        match self.peek()? {
            b'"' | b'{' | b'[' => self.bytes(),
            _ => self.literal().map(Cow::Borrowed),
        }
    }

    fn int(&mut self) -> Result<i64> {
        let digits = if matches!(self.peek()?, b'-' | b'0'..=b'9') { self.literal()? } else { b"" };
        str::from_utf8(digits).ok().and_then(|it| it.parse().ok()).ok_or_else(|| Fault::Expected("an integer").into())
    }

    fn bool(&mut self) -> Result<bool> {
        match self.peek()? {
            b't' | b'f' => Ok(self.literal()? == b"true"),
            _ => Err(Fault::Expected("true or false").into()),
        }
    }

    fn time(&mut self) -> Result<Option<Time>> {
        Ok(Time::parse(self.bytes()?).ok_or(Fault::Expected("an RFC 3339 time"))?.if_real())
    }

    #[inline(always)]
    fn skip(&mut self) -> Result {
        self.aside(Self::skip_value)
    }

    fn unread(&mut self) -> Result<Raw<'a>> {
        self.raw().map(Raw::Json)
    }
}
