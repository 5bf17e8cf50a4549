//! No answer of a Prometheus may panic the core, and no matcher may mean something else once it is in a query.

#![no_main]

use lastcall_core::plan::{Mode, Observer};
use lastcall_core::policy::Policy;
use lastcall_core::signals::Matchers;
use lastcall_core::store::Store;
use lastcall_core::time::Time;

const NOW: i64 = 1_798_196_400_000;

// The first line has the pods, the second the matchers, and each other the answer to a query.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut lines = bytes.split(|&byte| byte == b'\n');
    let now = Time::from_millis(NOW);
    let mut store = Store::new(Policy::default(), Mode::Observer(Observer::default()), 1);
    store.expect_signals();
    let _ = lines.next().map(|pods| store.add(pods, now));
    let matchers = lines.next().and_then(|it| Matchers::parse(str::from_utf8(it).ok()?).ok()).unwrap_or_default();
    let spelled = matchers.to_string();
    match Matchers::parse(spelled.trim_start_matches(',')) {
        Ok(again) => assert_eq!(again.to_string(), spelled),
        Err(why) => assert!(why.contains("bytes at most"), "{why}"),
    }

    let mut inquiry = store.begin_inquiry(matchers, now);
    while let (Some(_), Some(answer)) = (inquiry.next_query(), lines.next()) {
        let _ = store.take_answer(&mut inquiry, answer);
    }
    store.end_inquiry(&inquiry);
    store.audit(now);
});
