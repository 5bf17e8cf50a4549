//! Packs UIDs and container IDs, which are mostly hex digits and would otherwise be a third of a packed pod.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::wire::Text;

const CONTAINERD: &str = "containerd://";
const DIGITS: &[u8; 16] = b"0123456789abcdef";
/// The places of the dashes in a UID.
const DASHES: [usize; 4] = [8, 13, 18, 23];

#[derive(PartialEq, Serialize, Deserialize)]
pub enum Id<'i> {
    Uid([u8; 16]),
    Containerd([u8; 32]),
    /// With the runtime's prefix.
    Container(&'i str, [u8; 32]),
    Other(&'i str),
    /// The first 12 digits of a container's ID, by which a statement of a hang names it.
    Abridged([u8; 6]),
}

/// The value of each lower-case hex digit. Any other byte has its high bits set.
const VALUES: [u8; 256] = {
    let (mut values, mut value) = ([u8::MAX; 256], 0);
    while value < 16 {
        values[DIGITS[value as usize] as usize] = value;
        value += 1;
    }
    values
};

fn bytes<const N: usize>(digits: &[u8]) -> Option<[u8; N]> {
    let (mut bytes, mut seen) = ([0; N], 0);
    for (byte, pair) in bytes.iter_mut().zip(digits.chunks_exact(2)) {
        let (high, low) = (VALUES[usize::from(pair[0])], VALUES[usize::from(pair[1])]);
        (*byte, seen) = (high << 4 | low, seen | high | low);
    }
    (digits.len() == 2 * N && seen < 16).then_some(bytes)
}

fn digits(prefix: &str, bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|it| char::from(DIGITS[usize::from(it)]));
    let mut text = String::with_capacity(prefix.len() + 2 * bytes.len() + DASHES.len());
    text.push_str(prefix);
    text.extend(digits);
    text
}

impl<'i> Id<'i> {
    pub fn of(text: &'i str) -> Self {
        let packed = if text.len() == 36 && DASHES.iter().all(|&place| text.as_bytes()[place] == b'-') {
            let mut digits = [0; 32];
            for (place, group) in [0, 8, 12, 16, 20].into_iter().zip([0..8, 9..13, 14..18, 19..23, 24..36]) {
                digits[place..place + group.len()].copy_from_slice(&text.as_bytes()[group]);
            }
            bytes(&digits).map(Self::Uid)
        } else {
            text.split_at_checked(text.len().saturating_sub(64)).and_then(|(prefix, id)| {
                let id = bytes(id.as_bytes())?;
                Some(if prefix == CONTAINERD { Self::Containerd(id) } else { Self::Container(prefix, id) })
            })
        };
        packed.unwrap_or(Self::Other(text))
    }

    pub fn abridged(container: &'i str) -> Self {
        let digits = container.len().checked_sub(64).and_then(|start| container.as_bytes().get(start..start + 12));
        let is_usual = container.as_bytes().get(container.len().wrapping_sub(65)) == Some(&b'/');
        digits.filter(|_| is_usual).and_then(bytes).map_or(Self::Other(container), Self::Abridged)
    }

    pub fn text(&self) -> String {
        match *self {
            Self::Uid(bytes) => {
                let mut uid = digits("", &bytes);
                for place in DASHES {
                    uid.insert(place, '-');
                }
                uid
            }
            Self::Containerd(bytes) => digits(CONTAINERD, &bytes),
            Self::Container(prefix, bytes) => digits(prefix, &bytes),
            Self::Other(text) => text.into(),
            Self::Abridged(bytes) => digits("", &bytes),
        }
    }
}

pub fn serialize<S: Serializer>(text: &Text, serializer: S) -> Result<S::Ok, S::Error> {
    Id::of(text).serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Text<'static>, D::Error> {
    Ok(Id::deserialize(deserializer)?.text().into())
}

#[cfg(test)]
mod tests {
    use crate::api::meta::OwnerReference;

    #[test]
    fn an_abridged_id_keeps_the_digits_that_name_an_instance() {
        let id = "0123456789ab".to_owned() + &"f".repeat(52);
        assert_eq!(super::Id::abridged(&format!("cri-o://{id}")).text(), "0123456789ab");
        for odd in [String::new(), format!("a://0{id}"), format!("a://{}", id.to_uppercase()), "é".repeat(33)] {
            assert_eq!(super::Id::abridged(&odd).text(), odd);
        }
    }

    #[test]
    fn every_id_reads_back_as_it_was() {
        let (uid, id) = ("0a1b2c3d-1111-2222-3333-44445555666f", "0f".repeat(32));
        let odd = [uid.to_uppercase(), uid.replace('f', "-"), id.replace('f', "é"), String::new(), id[1..].into()];
        let usual = [uid.into(), format!("containerd://{id}"), format!("cri-o://{id}"), id];
        for (text, is_shorter) in odd.map(|it| (it, false)).into_iter().chain(usual.map(|it| (it, true))) {
            let packed =
                postcard::to_allocvec(&OwnerReference { uid: (&*text).into(), ..OwnerReference::default() }).unwrap();
            assert_eq!(
                (&*postcard::from_bytes::<OwnerReference>(&packed).unwrap().uid, packed.len() < text.len()),
                (&*text, is_shorter)
            );
        }
    }
}
