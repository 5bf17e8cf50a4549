//! Where the ranks of a hung gang are, and which of them the others wait for.

mod details;
mod groups;
mod sentence;

pub use details::{Details, Frame, Header, Origin, Stack, Threads};
pub use groups::{Comparison, Diagnosis, Group, Rank, to_json};
