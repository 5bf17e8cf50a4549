//! No saved file may panic the core: pods, owners of any engine, incidents, or a dump with its logs.

#![no_main]

use lastcall_core::plan::{Mode, Observer};
use lastcall_core::policy::Policy;
use lastcall_core::store::Store;
use lastcall_core::time::Time;

const NOW: i64 = 1_798_200_000_000;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let now = Time::from_millis(NOW);
    let mut store = Store::new(Policy::default(), Mode::Observer(Observer::default()), 1);
    let _ = store.add(bytes, now).map(|_| (store.audit(now), store.stuck_now(now)));
    store.take_incidents().into_iter().flat_map(|(all, _)| all).for_each(|it| drop(it.body()));
});
