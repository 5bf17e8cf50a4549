//! The core of lastcall. Data travels one way: [`wire`] → [`api`] → [`rules`] → [`plan`] → [`store`].
//!
//! [`survey`] takes one look for the read-only commands, [`admission`] answers the webhooks' questions,
//! [`procfs`] finds and signals the processes of containers, and [`hang`] samples them.

pub mod admission;
pub mod api;
mod fingerprint;
#[cfg(target_os = "linux")]
pub mod hang;
pub mod plan;
pub mod policy;
#[cfg(target_os = "linux")]
pub mod procfs;
pub mod rules;
pub mod store;
pub mod survey;
pub mod text;
pub mod time;
pub mod wire;

use fingerprint::fingerprint;
