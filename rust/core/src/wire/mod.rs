//! Raw API bytes to objects of any [`Kind`], from protobuf or JSON.
//!
//! Both formats sit behind one [`Source`], so a model in [`crate::api`] names each field once. The readers
//! are written by hand because skipping is most of the work: with `jiter`, a verdict from JSON takes a sixth longer, and
//! one lone surrogate refuses a whole list. The tests hold them against prost and
//! `serde_json`.

// A pod has hundreds of fields, so a call for each is most of the cost of reading it.
#![allow(clippy::inline_always)]

mod dump;
mod error;
mod json;
mod list;
mod object;
mod protobuf;
mod refusal;
mod source;
mod watch;
mod yaml;

pub(crate) use dump::{logs_in, without_farewell};
pub use error::{Error, Fault};
pub(crate) use json::Json;
pub use list::{ListDecoder, PageEnd};
pub use object::{Identity, Item, Kind, Message, Unreadable, read_object};
pub(crate) use object::{json_object, protobuf_object};
pub(crate) use protobuf::{MAGIC, Protobuf, open_envelope};
pub use refusal::Refusal;
pub use source::{Bytes, Raw, Result, Source, Text};
pub(crate) use source::{fields, lossy};
pub use watch::{WatchDecoder, WatchEvent};
pub use yaml::yaml_to_json;

/// The API server's own cap on a watch frame, applied here to any one streamed object.
pub const MAX_OBJECT_BYTES: usize = 16 << 20;

/// Holds the bytes of an object that a chunk boundary has split.
#[derive(Default)]
struct Carry(Vec<u8>);

impl Carry {
    /// Gives `consume` all the bytes so far, and keeps those that it says it did not use.
    fn feed(&mut self, mut chunk: &[u8], mut consume: impl FnMut(&[u8]) -> Result<usize>) -> Result {
        // Only as much is copied as it takes to complete the object that was split.
        while !self.0.is_empty() && !chunk.is_empty() {
            let (kept, added) = (self.0.len(), chunk.len().min(self.0.len().max(8 << 10)));
            self.0.extend_from_slice(&chunk[..added]);
            let used = consume(&self.0)?;
            if used >= kept {
                self.0.clear();
                chunk = &chunk[used - kept..];
            } else {
                self.0.drain(..used);
                chunk = &chunk[added..];
            }
        }
        if self.0.is_empty() {
            let used = consume(chunk)?;
            self.0.extend_from_slice(&chunk[used..]);
        }
        if self.0.len() > MAX_OBJECT_BYTES + 4 { Err(Fault::TooLarge.into()) } else { Ok(()) }
    }
}

/// Runs `step`, which returns the bytes it used, until it needs more than `bytes` holds.
fn steps(bytes: &[u8], mut step: impl FnMut(&[u8]) -> Result<usize>) -> Result<usize> {
    let mut used = 0;
    while used < bytes.len() {
        match step(&bytes[used..]) {
            Ok(count) => used += count,
            Err(error) if error.is_cut_off() => break,
            Err(error) => return Err(error),
        }
    }
    Ok(used)
}
