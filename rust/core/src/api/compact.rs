//! Packs UIDs and container IDs, which are mostly hex digits and would otherwise be a third of a packed pod.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::wire::Text;

const CONTAINERD: &str = "containerd://";
const DIGITS: &[u8; 16] = b"0123456789abcdef";
/// The places of the dashes in a UID.
const DASHES: [usize; 4] = [8, 13, 18, 23];

#[derive(Serialize, Deserialize)]
enum Id<'i> {
    Uid([u8; 16]),
    Containerd([u8; 32]),
    /// With the runtime's prefix.
    Container(&'i str, [u8; 32]),
    Other(&'i str),
}

fn bytes<const N: usize>(mut digits: impl Iterator<Item = u8>) -> Option<[u8; N]> {
    let value = |digit: u8| match digit {
        b'0'..=b'9' => Some(digit - b'0'),
        b'a'..=b'f' => Some(digit - b'a' + 10),
        _ => None,
    };
    let mut bytes = [0; N];
    for byte in &mut bytes {
        *byte = value(digits.next()?)? << 4 | value(digits.next()?)?;
    }
    digits.next().is_none().then_some(bytes)
}

fn digits(prefix: &str, bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|it| char::from(DIGITS[usize::from(it)]));
    prefix.chars().chain(digits).collect()
}

pub fn serialize<S: Serializer>(text: &Text, serializer: S) -> Result<S::Ok, S::Error> {
    let packed = if text.len() == 36 && DASHES.iter().all(|&place| text.as_bytes()[place] == b'-') {
        bytes(text.bytes().filter(|&byte| byte != b'-')).map(Id::Uid)
    } else {
        text.split_at_checked(text.len().saturating_sub(64)).and_then(|(prefix, id)| {
            let id = bytes(id.bytes())?;
            Some(if prefix == CONTAINERD { Id::Containerd(id) } else { Id::Container(prefix, id) })
        })
    };
    packed.unwrap_or(Id::Other(text)).serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Text<'static>, D::Error> {
    Ok(Text::Owned(match Id::deserialize(deserializer)? {
        Id::Uid(bytes) => {
            let mut uid = digits("", &bytes);
            for place in DASHES {
                uid.insert(place, '-');
            }
            uid
        }
        Id::Containerd(bytes) => digits(CONTAINERD, &bytes),
        Id::Container(prefix, bytes) => digits(prefix, &bytes),
        Id::Other(text) => text.into(),
    }))
}

#[cfg(test)]
mod tests {
    use crate::api::meta::Owner;

    #[test]
    fn every_id_reads_back_as_it_was() {
        let (uid, id) = ("0a1b2c3d-1111-2222-3333-44445555666f", "0f".repeat(32));
        let odd = [uid.to_uppercase(), uid.replace('f', "-"), id.replace('f', "é"), String::new(), id[1..].into()];
        let usual = [uid.into(), format!("containerd://{id}"), format!("cri-o://{id}"), id];
        for (text, is_shorter) in odd.map(|it| (it, false)).into_iter().chain(usual.map(|it| (it, true))) {
            let packed = postcard::to_allocvec(&Owner { uid: (&*text).into(), ..Owner::default() }).unwrap();
            assert_eq!(
                (&*postcard::from_bytes::<Owner>(&packed).unwrap().uid, packed.len() < text.len()),
                (&*text, is_shorter)
            );
        }
    }
}
