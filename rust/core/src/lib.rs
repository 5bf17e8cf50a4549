//! The core of lastcall. Data travels one way: [`wire`] → [`api`] → [`rules`] → [`plan`] → [`store`].
//!
//! [`survey`] takes one look for the read-only commands, [`admission`] answers the webhooks' questions, and
//! [`procfs`] finds and signals the processes of containers.

pub mod admission;
pub mod api;
pub mod plan;
pub mod policy;
pub mod procfs;
pub mod rules;
pub mod store;
pub mod survey;
pub mod text;
pub mod time;
pub mod wire;
