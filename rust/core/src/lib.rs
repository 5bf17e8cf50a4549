//! The core of lastcall. Each module uses only those before it here, which `make lint` checks.
//!
//! Bytes come in through [`wire`] and [`api`], and Prometheus' answers through [`signals`]. [`workload`] knows the
//! engines that run pods, and [`policy`] what the operator has asked for.
//! [`rules`] judges one pod, and [`plan`] turns that into work. [`history`] remembers
//! it, [`admission`] answers the webhooks' questions, [`procfs`] reads a node and [`hang`] samples it. [`store`] is the
//! one way in to all of that, for the controller, a live look and a saved file alike.

mod fingerprint;
pub mod text;
pub mod time;

mod agenda;

pub mod wire;

pub mod api;

pub mod signals;

pub mod workload;

pub mod policy;

pub mod rules;

pub mod plan;

pub mod history;

pub mod admission;

#[cfg(target_os = "linux")]
pub mod procfs;

#[cfg(target_os = "linux")]
pub mod hang;

pub mod store;

use fingerprint::fingerprint;
