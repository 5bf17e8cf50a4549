//! `lastcall._core`: conversions, and releasing the GIL. `_core.pyi` documents it.

// PyO3 hands arguments over by value.
#![allow(clippy::needless_pass_by_value)]

mod admission;
mod convert;
#[cfg(target_os = "linux")]
mod hang;
mod history;
mod look;
mod memory;
mod policy;
#[cfg(target_os = "linux")]
mod procfs;
mod rules;
mod signals;
mod store;
mod work;
mod workload;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use pyo3::PyTypeInfo;
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::admission::{Newcomer, Room, Selector, Teardowns};
    #[pymodule_export]
    use crate::convert::{
        continue_token, format_age, format_duration, inert, parse_duration, status_message, without_credentials,
        yaml_to_json,
    };
    #[cfg(target_os = "linux")]
    #[pymodule_export]
    use crate::hang::{Detector, StackReader, Statement, Targets};
    #[pymodule_export]
    use crate::history::{Alert, FinalVerdict, Incident, IncidentWrite, Ledger};
    #[pymodule_export]
    use crate::look::{Finding, Link, Row};
    #[pymodule_export]
    use crate::memory::{exit_when_out_of_memory, release_free_memory};
    #[pymodule_export]
    use crate::policy::{Policy, Setting, policy_schema, settings};
    #[cfg(target_os = "linux")]
    #[pymodule_export]
    use crate::procfs::{Process, Scanner, check_pidfd};
    #[pymodule_export]
    use crate::rules::{RestartRequest, Verdict, instances, plan_restart, to_json};
    #[pymodule_export]
    use crate::signals::{Inquiry, Query};
    #[pymodule_export]
    use crate::store::{Batch, Feed, Store, WatchState};
    #[pymodule_export]
    use crate::work::{Action, Closing, Finish, Notice, Opening, PodRef, Receiver, Report, Stalled, Stop, Veto};
    #[pymodule_export]
    use crate::workload::{Engine, Object, engines, names_in};

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let py = module.py();
        let others = [
            Report::type_object,
            Notice::type_object,
            Opening::type_object,
            Stalled::type_object,
            Closing::type_object,
            Stop::type_object,
        ];
        let work_item = others.into_iter().try_fold(py.get_type::<Finish>().into_any(), |all, it| all.bitor(it(py)));
        module.add("WorkItem", work_item?)?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
