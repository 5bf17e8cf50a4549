//! The core of lastcall. A pod travels one way: [`wire`] → [`pod`] → [`rules`] → [`store`].
//! [`procfs`] finds and signals the processes of its containers.

pub mod explain;
pub mod pod;
pub mod policy;
pub mod procfs;
pub mod rules;
pub mod store;
pub mod text;
pub mod time;
pub mod wire;
