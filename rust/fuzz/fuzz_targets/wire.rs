//! No bytes may panic the core, and where a response is split may not change what comes of it.

#![no_main]

use std::time::Duration;

use lastcall_core::explain::classify;
use lastcall_core::policy::Policy;
use lastcall_core::store::{Duty, Feed, Now, Store};
use lastcall_core::time::Time;

fn now(hours: u64) -> Now {
    let steady = Duration::from_secs(hours * 3600);
    Now { wall: Time::from_millis(1_798_200_000_000) + steady, steady }
}

fn pour<'a>(begin: fn(&mut Feed), chunks: impl Iterator<Item = &'a [u8]>) -> (Vec<String>, bool) {
    let mut feed =
        Feed::new(Store::new(Policy::default(), Duty::Controller { webhooks: true, horizon: Time::default() }));
    begin(&mut feed);
    let mut cases = Vec::new();
    for chunk in chunks {
        let batch = feed.feed(chunk, now(0));
        cases.extend(batch.cases);
        if batch.error.is_some() {
            // An ERROR event does not stop the decoder, so what follows it depends on the split.
            return (Vec::new(), false);
        }
    }
    cases.extend(feed.store.wake(now(9), 100));
    (cases.iter().map(|case| format!("{case:?}")).collect(), feed.end_page().is_ok())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = classify(bytes, &Policy::default(), now(0).wall);
    for begin in [Feed::begin_list, Feed::begin_watch] {
        assert_eq!(pour(begin, std::iter::once(bytes)), pour(begin, bytes.chunks(1 + bytes.len() / 5)));
    }
});
