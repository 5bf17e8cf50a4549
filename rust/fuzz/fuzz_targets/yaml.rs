//! No bytes may panic the reader of saved YAML, and whatever it accepts becomes valid JSON.

#![no_main]

use lastcall_core::api::saved::read_saved;
use lastcall_core::wire::{Fault, yaml_to_json};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(json) = yaml_to_json(bytes)
        && let Err(error) = read_saved(&json, |_| ())
    {
        assert!(!matches!(error.fault(), Fault::Syntax(_) | Fault::CutOff), "{error}");
    }
});
