//! Finds the end of a string, 16 bytes at a time, and decodes its escapes.

use std::borrow::Cow;

use wide::u8x16;

use super::Json;
use crate::wire::{Bytes, Fault, Result};

const BLOCK: usize = 16;

/// A bit for each quote, and a bit for each other byte that ends a run of plain string content.
#[inline(always)]
fn special_bytes(block: [u8; BLOCK]) -> (i32, i32) {
    let (block, each) = (u8x16::new(block), u8x16::splat);
    let others = block.cmp_eq(each(b'\\')) | block.cmp_eq(block.min(each(b' ' - 1)));
    (block.cmp_eq(each(b'"')).move_mask(), others.move_mask())
}

impl<'a> Json<'a> {
    /// Moves from after an opening quote to after the closing one. True if there were escapes.
    #[inline(always)]
    pub(super) fn pass_string(&mut self) -> Result<bool> {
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
    pub(super) fn string(&mut self) -> Result<Bytes<'a>> {
        let start = self.rest;
        let escaped = self.pass_string()?;
        let raw = &start[..start.len() - self.rest.len() - 1];
        Ok(if escaped { Cow::Owned(unescape(raw)) } else { Cow::Borrowed(raw) })
    }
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
