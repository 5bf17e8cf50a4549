//! A zero-copy JSON reader. What it skips it still validates, and it tells a cut from an error.

use std::borrow::Cow;

use wide::u8x16;

use super::source::{Bytes, Raw, Result, Source, lossy};
use super::{Error, Fault};
use crate::time::Time;

/// One bit of a `u128` stands for each open bracket of a skipped value.
pub const MAX_DEPTH: u32 = 128;
const BLOCK: usize = 16;

#[derive(Clone, Copy)]
pub struct Json<'a> {
    /// The length of all the input.
    length: usize,
    rest: &'a [u8],
}

/// A bit for each quote, and a bit for each other byte that ends a run of plain string content.
#[inline(always)]
fn special_bytes(block: [u8; BLOCK]) -> (i32, i32) {
    let (block, each) = (u8x16::new(block), u8x16::splat);
    let others = block.cmp_eq(each(b'\\')) | block.cmp_eq(block.min(each(b' ' - 1)));
    (block.cmp_eq(each(b'"')).move_mask(), others.move_mask())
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

    /// Moves from after an opening quote to after the closing one. True if there were escapes.
    #[inline(always)]
    fn pass_string(&mut self) -> Result<bool> {
        let mut escaped = false;
        while let Some((&block, after)) = self.rest.split_first_chunk() {
            let (quotes, others) = special_bytes(block);
            if others & (quotes ^ (quotes - 1)) != 0 {
                // One of the others comes before the first quote.
                self.advance(others.trailing_zeros() as usize % BLOCK);
                if !self.eat_exactly(br#"\""#) {
                    break;
                }
                escaped = true;
            } else if quotes == 0 {
                self.rest = after;
            } else {
                self.advance(quotes.trailing_zeros() as usize % BLOCK + 1);
                return Ok(escaped);
            }
        }
        Ok(self.aside(Self::pass_awkward_string)? || escaped)
    }

    #[inline(never)]
    fn pass_awkward_string(&mut self) -> Result<bool> {
        let mut escaped = false;
        loop {
            while self.rest.first_chunk().is_some_and(|&block| special_bytes(block) == (0, 0)) {
                self.advance(BLOCK);
            }
            loop {
                match self.next_byte()? {
                    b'"' => return Ok(escaped),
                    b'\\' => break,
                    ..b' ' => return Err(Fault::Syntax("a closing quote").into()),
                    _ => {}
                }
            }
            escaped = true;
            let digits = match self.next_byte()? {
                b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => 0,
                b'u' => 4,
                _ => return Err(Fault::Syntax("an escape sequence").into()),
            };
            for _ in 0..digits {
                if !self.next_byte()?.is_ascii_hexdigit() {
                    return Err(Fault::Syntax("four hex digits").into());
                }
            }
        }
    }

    #[inline(always)]
    fn next_byte(&mut self) -> Result<u8> {
        self.rest.split_off_first().copied().ok_or_else(|| Fault::CutOff.into())
    }

    /// The content of the string whose opening quote was just consumed.
    #[inline(always)]
    fn string(&mut self) -> Result<Bytes<'a>> {
        let start = self.rest;
        let escaped = self.pass_string()?;
        let raw = &start[..start.len() - self.rest.len() - 1];
        Ok(if escaped { Cow::Owned(unescape(raw)) } else { Cow::Borrowed(raw) })
    }

    /// An object's key and its colon.
    #[inline(always)]
    pub fn key(&mut self) -> Result<Bytes<'a>> {
        self.require(b'"', &Fault::Syntax("a key in double quotes"))?;
        let key = self.string()?;
        self.require(b':', &Fault::Syntax("a colon"))?;
        Ok(key)
    }

    #[inline(always)]
    fn pass_key(&mut self) -> Result {
        self.require(b'"', &Fault::Syntax("a key in double quotes"))?;
        self.pass_string()?;
        // Most keys that are skipped are those of `managedFields`, whose values are empty.
        while self.eat_exactly(br#":{},""#) {
            self.pass_string()?;
        }
        self.require(b':', &Fault::Syntax("a colon"))
    }

    /// A number, `true`, `false` or `null`, as written.
    #[inline(always)]
    fn literal(&mut self) -> Result<&'a [u8]> {
        let (first, start) = (self.peek()?, self.rest);
        if matches!(first, b'-' | b'0'..=b'9') {
            self.aside(Self::pass_number)?;
        } else if !(self.eat_exactly(b"true") || self.eat_exactly(b"false") || self.eat_exactly(b"null")) {
            return Err(not_a_literal(start));
        }
        Ok(self.since(start))
    }

    /// A number always sits inside something, so the end of the input means a cut.
    #[inline(never)]
    fn pass_number(&mut self) -> Result {
        self.pass_one_of(b"-")?;
        if !self.pass_one_of(b"0")? {
            self.pass_digits()?;
        }
        if self.pass_one_of(b".")? {
            self.pass_digits()?;
        }
        if self.pass_one_of(b"eE")? {
            self.pass_one_of(b"+-")?;
            self.pass_digits()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn pass_one_of<const N: usize>(&mut self, bytes: &[u8; N]) -> Result<bool> {
        self.rest.first().ok_or(Fault::CutOff)?;
        Ok(bytes.iter().any(|byte| self.eat_exactly(&[*byte])))
    }

    #[inline(always)]
    fn pass_digits(&mut self) -> Result {
        match self.rest.iter().position(|byte| !byte.is_ascii_digit()) {
            None => Err(Fault::CutOff.into()),
            Some(0) => Err(Fault::Syntax("a digit").into()),
            Some(count) => {
                self.advance(count);
                Ok(())
            }
        }
    }

    #[inline(never)]
    fn skip_value(&mut self) -> Result {
        self.aside(Self::pass_value)
    }

    #[inline(always)]
    fn pass_value(&mut self) -> Result {
        // Bit 0 says whether the innermost open bracket is an object's.
        let (mut objects, mut depth) = (0_u128, 0);
        loop {
            match self.peek()? {
                b'"' => {
                    self.advance(1);
                    self.pass_string()?;
                }
                open @ (b'{' | b'[') => {
                    self.advance(1);
                    // In ASCII each closing bracket is two after its opening one.
                    if !self.eat(open + 2)? {
                        if depth == MAX_DEPTH {
                            return Err(Fault::TooDeep.into());
                        }
                        (objects, depth) = (objects << 1 | u128::from(open == b'{'), depth + 1);
                        if open == b'{' {
                            self.pass_key()?;
                        }
                        continue;
                    }
                }
                _ => drop(self.literal()?),
            }
            loop {
                if depth == 0 {
                    return Ok(());
                }
                let in_object = objects & 1 == 1;
                if self.more(if in_object { b'}' } else { b']' })? {
                    if in_object {
                        self.pass_key()?;
                    }
                    break;
                }
                (objects, depth) = (objects >> 1, depth - 1);
            }
        }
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

#[cold]
fn not_a_literal(rest: &[u8]) -> Error {
    let is_cut_off = ["true", "false", "null"].iter().any(|word| word.as_bytes().starts_with(rest));
    if is_cut_off { Fault::CutOff } else { Fault::Syntax("a value") }.into()
}

/// Decodes a string whose escapes are known to be well formed. A lone surrogate becomes U+FFFD.
#[cold]
fn unescape(mut raw: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(raw.len());
    while let Some(index) = raw.iter().position(|&byte| byte == b'\\') {
        plain.extend_from_slice(&raw[..index]);
        raw = &raw[index..];
        let mut units = Vec::new();
        while let [b'\\', b'u', tail @ ..] = raw {
            let (hex, tail) = tail.split_at(4);
            units.extend(u16::from_str_radix(&String::from_utf8_lossy(hex), 16));
            raw = tail;
        }
        plain.extend(String::from_utf16_lossy(&units).bytes());
        if let [b'\\', code, tail @ ..] = raw {
            plain.push(match code {
                b'b' => 8,
                b'f' => 12,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                other => *other,
            });
            raw = tail;
        }
    }
    plain.extend_from_slice(raw);
    plain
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
        lossy(digits.into()).parse().map_err(|_| Fault::Expected("an integer").into())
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
