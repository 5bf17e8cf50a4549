//! Makes untrusted text safe to show.

use std::borrow::Cow;

use bstr::ByteSlice;

/// Characters that drive a terminal, break a line or reorder what a person reads.
fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether it has only the characters of Kubernetes' names and of images' tags, which need no care anywhere.
fn is_a_name(text: &str) -> bool {
    const IS_PLAIN: [bool; 256] = {
        let (mut all, mut byte) = ([false; 256], 0_u8);
        while byte < 128 {
            all[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_' | b'/' | b':');
            byte += 1;
        }
        all
    };
    text.bytes().all(|byte| IS_PLAIN[usize::from(byte)])
}

/// One line of plain text: control characters become visible escapes.
pub fn inert(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return text.into();
    }
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line.into()
}

/// Each URL in `text` loses its user, its password and its query, which can be a signature.
pub fn without_credentials(text: &str) -> Cow<'_, str> {
    // Most texts have no URL, and most URLs nothing to lose.
    if text.as_bytes().find_byteset(b"@?#").is_none() || !text.contains("://") {
        return text.into();
    }
    let is_boundary = |c: char| c.is_whitespace() || c == '"';
    let mut kept = String::with_capacity(text.len());
    for word in text.split_inclusive(is_boundary) {
        let url = word.trim_end_matches(|c: char| is_boundary(c) || ":;,.)]>'`\\".contains(c));
        // A URL can hold another in its path.
        let mut parts = url.split("://");
        kept.extend(parts.next());
        for part in parts.map(without_user) {
            let query = part.find(['?', '#']);
            kept.extend(["://", &part[..query.unwrap_or(part.len())]]);
            if query.is_some() {
                break;
            }
        }
        kept.push_str(&word[url.len()..]);
    }
    kept.into()
}

fn without_user(url: &str) -> &str {
    let authority = url.split(['/', '?', '#']).next().unwrap_or_default();
    // People leave a password's `/` unescaped. What then follows the colon is no port.
    let is_cut_short = !authority.contains(['@', '['])
        && authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    &url[if is_cut_short { url } else { authority }.rfind('@').map_or(0, |at| at + 1)..]
}

/// [`inert`] text of about `limit` bytes, [`without_credentials`]. The middle goes, as errors put their cause last.
pub fn excerpt(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit && is_a_name(text) {
        return text.into();
    }
    let text = match without_credentials(text.trim()) {
        Cow::Borrowed(text) => inert(text),
        Cow::Owned(text) => inert(&text).into_owned().into(),
    };
    if text.len() <= limit {
        return text;
    }
    let boundary = |near: usize| (0..=near).rfind(|&index| text.is_char_boundary(index)).unwrap_or(0);
    let (head, tail) = (boundary(limit / 2), boundary(text.len() - limit / 2));
    format!("{} ... {}", &text[..head], &text[tail..]).into()
}

/// A word that a shell passes on unchanged. Names from the API server never need the quotes.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    if is_a_name(word) {
        return word.into();
    }
    format!("'{}'", inert(word).replace('\'', r"'\''")).into()
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'c>(word: &str, candidates: impl Iterator<Item = &'c str>) -> Option<&'c str> {
    let word: String = word.chars().take(100).flat_map(char::to_lowercase).collect();
    let scored = candidates.map(|candidate| (strsim::jaro_winkler(&word, &candidate.to_lowercase()), candidate));
    scored.filter(|(score, _)| *score > 0.7).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_escapes() {
        assert_eq!(inert("a\x1b[2J\né\u{202e}"), r"a\u{1b}[2J\né\u{202e}");
    }

    #[test]
    fn an_excerpt_keeps_both_ends() {
        assert_eq!(excerpt(&format!("why{}cause", "é".repeat(99)), 12), "whyé ... écause");
    }

    #[test]
    fn a_url_loses_its_credentials_and_nothing_else() {
        let cases = [
            (r#"Get "https://b.example/x?Signature=a/b@c&d=e": 403"#, r#"Get "https://b.example/x": 403"#),
            ("to https://b.example/x?sig=a: 403, (ftp://u:p@h/x#t).", "to https://b.example/x: 403, (ftp://h/x)."),
            ("postgres://u:a/b?c@db:5432/x", "postgres://db:5432/x"),
            ("https://proxy/https://u:p@h/x?q", "https://proxy/https://h/x"),
            ("http://[::1]:5000/v2/a@sha256:f docker://r:5000/a@sha256:f ://", ""),
        ];
        for (text, kept) in cases {
            assert_eq!(excerpt(text, 200), if kept.is_empty() { text } else { kept });
        }
    }

    #[test]
    fn odd_words_are_quoted() {
        assert_eq!(shell_word("job-1.x"), "job-1.x");
        assert_eq!(shell_word("a'; rm x"), r"'a'\''; rm x'");
    }
}
