//! No bytes may panic the core, and where a response is split may not change what comes of it.

#![no_main]

use std::sync::LazyLock;
use std::time::Duration;

use lastcall_core::admission::Room;
use lastcall_core::plan::{Installation, Mode};
use lastcall_core::policy::Policy;
use lastcall_core::store::{Feed, Now, Store, Watched};
use lastcall_core::time::Time;
use lastcall_core::workload::ENGINES;

/// With rules, so that Events are kept whole and matched.
static POLICY: LazyLock<Policy> = LazyLock::new(|| {
    let mut policy = Policy::default();
    policy.read_file(include_str!("../../../deploy/policies/recommended.yaml")).unwrap();
    policy
});

fn now(hours: u64) -> Now {
    let steady = Duration::from_secs(hours * 3600);
    Now { wall: Time::from_millis(1_798_200_000_000) + steady, steady }
}

fn pour<'a>(watched: Watched, begin: fn(&mut Feed), chunks: impl Iterator<Item = &'a [u8]>) -> (Vec<String>, bool) {
    let mut store = Store::new(POLICY.clone(), Mode::Controller(Installation::default()), 1);
    let (mut feed, mut work) = (Feed::new(watched), Vec::new());
    begin(&mut feed);
    for chunk in chunks {
        let batch = feed.feed(&mut store, chunk, now(0));
        work.extend(batch.work);
        if batch.error.is_some() {
            // An ERROR event does not stop the decoder, so what follows it depends on the split.
            return (Vec::new(), false);
        }
    }
    work.extend(store.wake(now(9), 100));
    (work.iter().map(|item| format!("{item:?}")).collect(), feed.end_page(&mut store).is_ok())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Room::new(b"{}", bytes, now(0).wall).map(|mut room| room.admit(bytes));
    let kinds = [Watched::Pods { scope: 0 }, Watched::Events { scope: 0 }, Watched::Nodes, Watched::Namespaces];
    for watched in kinds.into_iter().chain(ENGINES.map(|engine| Watched::Owners { engine, scope: 0 })) {
        for begin in [Feed::begin_page, Feed::begin_watch] {
            let (whole, split) = (std::iter::once(bytes), bytes.chunks(1 + bytes.len() / 5));
            assert_eq!(pour(watched, begin, whole), pour(watched, begin, split));
        }
    }
});
