use super::json::Json;
use super::protobuf::{Protobuf, open_envelope};
use super::source::{Result, Source, fields};

/// A `metav1.Status`: how the API server says no.
#[derive(Debug, Default)]
pub struct Refusal {
    pub code: i32,
    pub message: String,
}

impl Refusal {
    /// Reads the body of an HTTP error, which comes in whichever format the request accepted.
    pub fn from_body(body: &[u8]) -> Option<Self> {
        match open_envelope(body) {
            Ok((_, raw)) => Self::read(&mut Protobuf::new(raw)).ok(),
            Err(_) => Self::read(&mut Json::new(body)).ok(),
        }
    }

    pub(super) fn read<'a>(source: &mut impl Source<'a>) -> Result<Self> {
        let mut refusal = Self::default();
        fields!(source {
            3 "message" => refusal.message = source.text()?.into_owned(),
            6 "code" => refusal.code = source.int32()?,
        })?;
        Ok(refusal)
    }
}
