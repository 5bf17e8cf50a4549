//! Incidents: what is remembered of stuck work, and when each opens and closes. Nothing here decides an ending.
//!
//! The store says what is wrong now, as [`Sighting`]s, and what may not last, as [`Note`]s. A [`Case`] squares that
//! with the incidents of one workload, so a new leader comes to the same ones from those that are stored.

mod alert;
mod case;
mod incident;
mod ledger;
mod live;
mod sighting;
mod stored;

pub use alert::{Alert, News};
pub use case::Case;
pub use incident::{Amounts, Ending, FinalVerdict, Incident, Labels, Outcome, PodName, Usage};
pub use ledger::{Ledger, LedgerSettings};
pub use sighting::{Conclusion, Fate, Finished, Holder, Note, Sighting, Workload, World};
pub use stored::{API_VERSION, KIND, Stored};
