//! Passes over a value that nothing reads, which is most of a pod.

use super::Json;
use crate::wire::{Fault, Result};

/// One bit of a `u128` stands for each open bracket of a skipped value.
pub const MAX_DEPTH: u32 = 128;

impl Json<'_> {
    #[inline(never)]
    pub(super) fn skip_value(&mut self) -> Result {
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
}
