use std::time::Duration;

use lastcall_core::api;
use lastcall_core::api::pod::{Ids, Packed};
use lastcall_core::api::saved::read_saved;
use lastcall_core::plan::{Installation, Mode};
use lastcall_core::policy::Policy;
use lastcall_core::store::{Feed, Now, Store, Watched};
use lastcall_core::wire::{Fault, ListDecoder, MAX_OBJECT_BYTES, WatchDecoder};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::build::{HOUR, Pod, at, exited, pod, running, stuck};
use crate::encode;
use crate::generate::{any_pod, cuts, seeded, split};

fn list_of(pods: &[Pod]) -> Value {
    let items: Vec<_> = pods.iter().map(|pod| &pod.0).collect();
    json!({"kind": "PodList", "metadata": {"resourceVersion": "5", "continue": "next"}, "items": items})
}

fn streams(pods: &[Pod]) -> [Vec<u8>; 2] {
    let lines = pods.iter().map(|pod| json!({"type": "ADDED", "object": pod.0}).to_string() + "\n");
    [lines.collect::<String>().into_bytes(), pods.iter().flat_map(|pod| encode::frame("ADDED", &pod.0)).collect()]
}

fn read_page<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<String>, Fault> {
    let (mut decoder, mut seen) = (ListDecoder::default(), Vec::new());
    for chunk in chunks {
        decoder
            .feed::<api::pod::Pod>(chunk, |item| seen.push(format!("{:?}", item.unwrap())))
            .map_err(|error| error.fault())?;
    }
    seen.push(format!("{:?}", decoder.finish().map_err(|error| error.fault())?));
    Ok(seen)
}

fn read_watch<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<String>, Fault> {
    let (mut decoder, mut seen) = (WatchDecoder::default(), Vec::new());
    for chunk in chunks {
        decoder.feed::<api::pod::Pod>(chunk, |event| seen.push(format!("{event:?}"))).map_err(|error| error.fault())?;
    }
    Ok(seen)
}

/// Runs `bytes` through every way in, down to the rules and the store.
fn swallow(bytes: &[u8], cuts: &[Index]) {
    let mut store = crate::build::observer(&Policy::default());
    let _ = store.add(bytes, at(HOUR)).map(|_| store.audit(at(HOUR)));
    let mut store = Store::new(Policy::default(), Mode::Controller(Installation::default()), 1);
    for watched in [Watched::Pods { scope: 0 }, Watched::Events { scope: 0 }, crate::watcher::jobs(), Watched::Nodes] {
        let mut feed = Feed::new(watched);
        for begin in [Feed::begin_page, Feed::begin_watch] {
            begin(&mut feed);
            for chunk in split(bytes, cuts) {
                feed.feed(&mut store, chunk, Now { wall: at(0), steady: Duration::ZERO });
            }
            store.wake(Now { wall: at(HOUR), steady: Duration::from_secs(HOUR) }, 100);
        }
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn protobuf_and_json_lists_agree_at_any_chunking(pods in vec(any_pod(), 0..4), cuts in cuts()) {
        let list = list_of(&pods);
        let whole = read_page([list.to_string().as_bytes()]).unwrap();
        prop_assert_eq!(whole.len(), pods.len() + 1);
        for bytes in [list.to_string().into_bytes(), format!("{list:#}").into_bytes(), encode::list(&list)] {
            prop_assert_eq!(&read_page(split(&bytes, &cuts)).unwrap(), &whole);
        }
    }

    #[test]
    fn a_saved_list_gives_the_same_pods_in_either_format_whatever_its_length(pods in vec(any_pod(), 0..15)) {
        let list = list_of(&pods);
        let read = |bytes: &[u8]| read_saved(bytes, |pod| format!("{pod:?}")).unwrap().pods;
        let from_json = read(list.to_string().as_bytes());
        prop_assert_eq!(from_json.len(), pods.len());
        prop_assert_eq!(read(&encode::list(&list)), from_json);
    }

    #[test]
    fn protobuf_and_json_watches_agree_at_any_chunking(pods in vec(any_pod(), 0..4), cuts in cuts()) {
        let [json, protobuf] = streams(&pods);
        let whole = read_watch([&json[..]]).unwrap();
        prop_assert_eq!(whole.len(), pods.len());
        prop_assert_eq!(&read_watch(split(&json, &cuts)).unwrap(), &whole);
        prop_assert_eq!(&read_watch(split(&protobuf, &cuts)).unwrap(), &whole);
    }

    #[test]
    fn damaged_bytes_never_panic(pods in vec(any_pod(), 1..3), damage in vec((any::<Index>(), any::<u8>()), 1..6), cuts in cuts()) {
        let list = list_of(&pods);
        for mut bytes in streams(&pods).into_iter().chain([list.to_string().into_bytes(), encode::list(&list)]) {
            for (place, byte) in &damage {
                *place.get_mut(&mut bytes) = *byte;
            }
            swallow(&bytes, &cuts);
        }
    }

    #[test]
    fn arbitrary_bytes_never_panic(opening in select(vec!["", "k8s\0", "\0\0\0\x09", "{\"items\":["]), rest in vec(any::<u8>(), 0..200), cuts in cuts()) {
        swallow(&[opening.as_bytes(), &rest].concat(), &cuts);
    }

    #[test]
    fn strings_decode_as_serde_json_decodes_them(text in any::<String>()) {
        let units: Vec<_> = text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
        for spelled in [Value::from(&*text).to_string(), format!("\"{}\"", units.concat())] {
            let pod = stuck().0.to_string().replace("\"p\"", &spelled);
            prop_assert_eq!(&read_saved(pod.as_bytes(), |pod| pod.meta.name.to_string()).unwrap().pods[0], &text);
        }
    }
}

proptest! {
    #![proptest_config(seeded(20_000))]

    #[test]
    fn skipping_accepts_just_what_serde_json_accepts(
        tokens in vec(select(vec!["{", "}", "[", "]", "[", "]", ",", ":", "\"a\":", "\"long enough\"", "\"", "\\", "\\u12", "-", "0", "17", ".", "e", "true", "nul", "null", " ", "\n", "{\"a\":{},", "\"a\":{}", "\"b\\\"", "sixteen bytes...."]), 1..7),
        // The last few bytes of an input are read another way.
        margin in select(vec![0, 40]),
    ) {
        let document = format!("{{\"kind\":\"Other\",\"skipped\":{}}}{}", tokens.concat(), " ".repeat(margin));
        let accepted = serde_json::from_str::<serde::de::IgnoredAny>(&document).is_ok();
        prop_assert_eq!(read_saved(document.as_bytes(), |_| ()).is_ok(), accepted, "{}", document);
    }
}

#[test]
fn recorded_pods_agree_one_byte_at_a_time() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/recorded")).unwrap();
    let files =
        folder.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "json"));
    let pods: Vec<_> =
        files.take(3).map(|path| Pod(serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap())).collect();
    let (list, [json, protobuf]) = (list_of(&pods), streams(&pods));
    assert_eq!(
        read_page(list.to_string().as_bytes().chunks(1)).unwrap(),
        read_page(encode::list(&list).chunks(1)).unwrap()
    );
    assert_eq!(read_watch(json.chunks(1)).unwrap(), read_watch(protobuf.chunks(1)).unwrap());
}

#[test]
fn a_cut_page_is_never_taken_for_a_whole_one() {
    let list = list_of(&[stuck(), stuck()]);
    let (json, protobuf) = (list.to_string().into_bytes(), encode::list(&list));
    // The envelope ends with four bytes that say nothing.
    for bytes in [&json[..], &protobuf[..protobuf.len() - 4]] {
        for end in 0..bytes.len() {
            assert_eq!(read_page([&bytes[..end]]), Err(Fault::CutOff), "{end}");
        }
    }
}

#[test]
fn another_kind_is_not_an_empty_list() {
    assert!(read_page([&br#"{"kind":"Status","metadata":{"resourceVersion":"1"}}"#[..]]).is_err());
    assert!(read_page([&b"<html>"[..]]).is_err());
}

#[test]
fn sizes_and_depths_are_bounded() {
    assert_eq!(read_watch([&[1, 0, 0, 1][..]]), Err(Fault::TooLarge));
    assert_eq!(read_watch([&b"{\"type\":\""[..], &vec![b'a'; MAX_OBJECT_BYTES]]), Err(Fault::TooLarge));
    for opening in ["[", "{\"items\":", "{\"spec\":"] {
        assert_eq!(read_saved(opening.repeat(100_000).as_bytes(), |_| ()).err().unwrap().fault(), Fault::TooDeep);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_packed_pod_reads_back_whole(pod in any_pod(), millis in 0..3000_u64, labels in btree_map("(lastcall/)?[a-c]", "[x-z]?", 0..4)) {
        let started = (at(0) + Duration::from_millis(millis)).to_string();
        let saved = pod.set("status", "startTime", started).set("metadata", "labels", json!(labels)).0.to_string();
        let (pod, packed) = (api::pod::Pod::from_response(saved.as_bytes()).unwrap(), packed(&saved));
        prop_assert_eq!(Packed { own: &*packed.own, shared: packed.shared.each_ref().map(|it| &**it) }.unpack(), Some(pod));
    }
}

fn packed(saved: &str) -> Packed<Vec<u8>> {
    let mut packed = Packed::default();
    packed.fill(&api::pod::Pod::from_response(saved.as_bytes()).unwrap(), Ids::Whole);
    packed
}

#[test]
fn pods_of_one_job_share_all_but_their_names_and_times() {
    let [first, second] = [("a", 10), ("b", 500)].map(|(name, second)| {
        let it = pod([exited("main", 0, second), running("proxy")]).condition("Ready", false, "", second).of_job();
        packed(
            &it.annotate("cni.example/address", &name.repeat(second.try_into().unwrap()))
                .set("metadata", "name", name)
                .0
                .to_string(),
        )
    });
    assert_eq!(first.shared, second.shared);
    assert_ne!(first.own, second.own);
}

#[test]
fn large_objects_read_alike_wherever_a_page_is_split() {
    let pods = [3, 40_000, 9000, 1].map(|bytes| stuck().note("padding", &"x".repeat(bytes)));
    let page = list_of(&pods).to_string().into_bytes();
    for size in [1000, 7000, 20_000, 45_000] {
        assert_eq!(read_page(page.chunks(size)), read_page([&*page]));
    }
}
