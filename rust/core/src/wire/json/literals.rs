//! The values that have neither quotes nor brackets.

use super::Json;
use crate::wire::{Error, Fault, Result};

impl<'a> Json<'a> {
    /// A number, `true`, `false` or `null`, as written.
    #[inline(always)]
    pub(super) fn literal(&mut self) -> Result<&'a [u8]> {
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
}

#[cold]
fn not_a_literal(rest: &[u8]) -> Error {
    let is_cut_off = ["true", "false", "null"].iter().any(|word| word.as_bytes().starts_with(rest));
    if is_cut_off { Fault::CutOff } else { Fault::Syntax("a value") }.into()
}
