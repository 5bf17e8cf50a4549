//! The core's tests, as one binary so that they share their builders and link once.

mod admission;
mod build;
mod encode;
mod field_numbers;
mod findings;
mod finishing;
mod generate;
mod procfs;
mod proof;
mod properties;
mod store;
mod table;
mod watcher;
mod wire;
