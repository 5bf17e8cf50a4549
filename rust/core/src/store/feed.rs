//! Pours list pages and watch streams into a [`Store`].

use super::{Case, Now, Store};
use crate::wire::{Error, Event, Item, ListDecoder, Refusal, WatchDecoder};

/// What one chunk gave rise to.
#[derive(Debug, Default)]
pub struct Batch {
    pub cases: Vec<Case>,
    /// Complaints about pods that could not be read, and are left alone.
    pub odd: Vec<String>,
    pub events: usize,
    /// The code and message of a watch's ERROR event. Damaged bytes have code 0.
    pub error: Option<(i32, String)>,
}

enum Response {
    Page(ListDecoder),
    Watch(WatchDecoder),
}

/// A store, and its place in the list or watch that fills it.
pub struct Feed {
    pub store: Store,
    response: Response,
    resource_version: String,
}

impl Feed {
    pub fn new(store: Store) -> Self {
        Self { store, response: Response::Page(ListDecoder::default()), resource_version: String::new() }
    }

    /// Where a watch resumes.
    pub fn resource_version(&self) -> &str {
        &self.resource_version
    }

    pub fn begin_list(&mut self) {
        self.store.begin_listing();
        self.begin_page();
    }

    /// Starts a page, or starts one again.
    pub fn begin_page(&mut self) {
        self.response = Response::Page(ListDecoder::default());
    }

    /// Returns the continue token. After the last page, which has none, a watch can be fed.
    pub fn end_page(&mut self) -> Result<String, Error> {
        let page = match std::mem::replace(&mut self.response, Response::Watch(WatchDecoder::default())) {
            Response::Page(page) => page,
            Response::Watch(_) => ListDecoder::default(),
        };
        let end = page.finish()?;
        if end.continue_token.is_empty() {
            self.store.end_listing();
            self.resource_version = end.resource_version;
        }
        Ok(end.continue_token)
    }

    pub fn begin_watch(&mut self) {
        self.response = Response::Watch(WatchDecoder::default());
    }

    /// Takes the next bytes of the response. What came before an error is still in the batch.
    pub fn feed(&mut self, chunk: &[u8], now: Now) -> Batch {
        let Self { store, response, resource_version } = self;
        let mut batch = Batch::default();
        let fed = match response {
            Response::Page(page) => page.feed(chunk, |item| batch.apply(store, &item, now)),
            Response::Watch(watch) => watch.feed(chunk, |event| batch.event(store, event, resource_version, now)),
        };
        if let Err(error) = fed {
            batch.error.get_or_insert((0, error.to_string()));
        }
        batch
    }
}

impl Batch {
    fn apply(&mut self, store: &mut Store, item: &Item, now: Now) {
        self.events += 1;
        match item {
            Ok(pod) if pod.uid.is_empty() => self.odd.push(format!("pod {}: it has no UID", pod.name)),
            Ok(pod) => self.cases.extend(store.apply(pod, now)),
            Err(odd) => {
                // What was known of it is now out of date.
                store.remove(&odd.uid);
                self.odd.push(odd.complaint.clone());
            }
        }
    }

    fn event(&mut self, store: &mut Store, event: Event, resource_version: &mut String, now: Now) {
        let item = match event {
            Event::Error(Refusal { code, message }) => return self.error = Some((code, message)),
            Event::Bookmark(item) => item,
            Event::Applied(item) => {
                self.apply(store, &item, now);
                item
            }
            Event::Deleted(item) => {
                self.events += 1;
                store.remove(item.as_ref().map_or_else(|odd| &*odd.uid, |pod| &pod.uid));
                item
            }
        };
        let reached = item.as_ref().map_or_else(|odd| &*odd.resource_version, |pod| &pod.resource_version);
        if !reached.is_empty() {
            reached.clone_into(resource_version);
        }
    }
}
