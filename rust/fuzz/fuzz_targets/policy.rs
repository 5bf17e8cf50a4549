//! No text may panic the reader of the policy file, and a mistake is always one inert line.

#![no_main]

use lastcall_core::policy::Policy;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(mistake) = Policy::default().read_file(text) {
        assert!(!mistake.what.contains(char::is_control), "{mistake:?}");
    }
});
