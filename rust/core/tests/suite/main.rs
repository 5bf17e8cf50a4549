//! The core's tests, as one binary so that they share their builders and link once.

mod build;
mod encode;
mod finishing;
mod generate;
mod procfs;
mod properties;
mod store;
mod table;
mod wire;
