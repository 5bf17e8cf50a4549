//! Raw API bytes to [`Pod`]s, from protobuf or JSON, reading only the fields that lastcall needs.
//!
//! Both formats sit behind one [`source::Source`], so [`schema`] names each field once. The readers
//! are written by hand because skipping is most of the work; the tests hold them against prost and
//! `serde_json`.

// A pod has hundreds of fields, so a call for each is most of the cost of reading it.
#![allow(clippy::inline_always)]

mod error;
mod json;
mod list;
mod protobuf;
mod refusal;
mod saved;
mod schema;
mod source;
mod watch;

pub use error::{Error, Fault};
pub use list::{ListDecoder, PageEnd};
pub use refusal::Refusal;
pub use saved::{Saved, read_saved};
pub use watch::{Event, WatchDecoder};

use crate::pod::Pod;

/// The API server's own cap on a watch frame, applied here to any one streamed object.
pub const MAX_OBJECT_BYTES: usize = 16 << 20;

/// A well-framed object that is not a readable pod. The objects after it are unaffected.
#[derive(Debug)]
pub struct OddPod {
    pub uid: String,
    pub resource_version: String,
    /// Names the pod and the cause.
    pub complaint: String,
}

pub type Item<'a> = Result<Pod<'a>, OddPod>;

impl OddPod {
    fn new(partial: &Pod, error: &Error) -> Self {
        let name = format!("{}/{}", partial.namespace, partial.name);
        Self {
            uid: partial.uid.to_string(),
            resource_version: partial.resource_version.to_string(),
            complaint: format!("pod {}: {error}", crate::text::excerpt(name.trim_matches('/'), 320)),
        }
    }
}

/// Holds the bytes of an object that a chunk boundary has split.
#[derive(Default)]
struct Carry(Vec<u8>);

impl Carry {
    /// Gives `consume` all the bytes so far, and keeps those that it says it did not use.
    fn feed(&mut self, chunk: &[u8], consume: impl FnOnce(&[u8]) -> Result<usize, Error>) -> Result<(), Error> {
        if self.0.is_empty() {
            let used = consume(chunk)?;
            self.0.extend_from_slice(&chunk[used..]);
        } else {
            self.0.extend_from_slice(chunk);
            let used = consume(&self.0)?;
            self.0.drain(..used);
        }
        if self.0.len() > MAX_OBJECT_BYTES + 4 { Err(Fault::TooLarge.into()) } else { Ok(()) }
    }
}

/// Runs `step`, which returns the bytes it used, until it needs more than `bytes` holds.
fn steps(bytes: &[u8], mut step: impl FnMut(&[u8]) -> Result<usize, Error>) -> Result<usize, Error> {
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
