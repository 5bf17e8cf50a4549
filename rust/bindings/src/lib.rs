//! `lastcall._core`: conversions, and releasing the GIL. `_core.pyi` documents it.

// PyO3 hands arguments over by value.
#![allow(clippy::needless_pass_by_value)]

mod procfs;
mod rules;
mod store;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::procfs::{Member, Scanner, check_pidfd};
    #[pymodule_export]
    use crate::rules::{
        Policy, Verdict, classify, continue_token, format_duration, inert, parse_duration, plan_restart,
        status_message, to_json,
    };
    #[pymodule_export]
    use crate::store::{Batch, Case, Stop, Store};

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
