//! The processes of containers, from a `/proc` whose root is a parameter.

mod cgroup;
mod cgroup_tree;
mod net;
mod root;
mod scanner;
mod signal;
mod stat;

pub use cgroup::{ContainerRef, parse_cgroup};
pub use net::{Traffic, Transport, parse_peers, parse_traffic, parse_transport, parse_udp6};
pub use root::Root;
pub use scanner::{Member, Process, Scanner};
pub use signal::{SignalTarget, pidfd_works};
pub use stat::{Stat, parse_stat, parse_switches};
