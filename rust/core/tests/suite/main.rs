//! The core's tests, as one binary so that they share their builders and link once.

mod admission;
mod build;
mod custom_rules;
mod deadline;
#[cfg(target_os = "linux")]
mod detector;
mod encode;
mod episodes;
mod failure_policy;
mod field_numbers;
mod findings;
mod finishing;
mod gangs;
mod generate;
mod hangs;
mod history;
mod job_ended;
mod job_failure;
mod lost_node;
mod namespaces;
mod policy_file;
#[cfg(target_os = "linux")]
mod procfs;
mod proof;
mod properties;
mod stacks;
mod stalls;
mod store;
mod table;
mod watcher;
mod wire;
mod withheld;
mod workloads;
mod yaml;
