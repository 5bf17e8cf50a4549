//! Makes untrusted text safe to show.

use std::borrow::Cow;

/// Characters that drive a terminal, break a line or reorder what a person reads.
fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line of plain text: control characters become visible escapes.
pub fn inert(text: &str) -> Cow<'_, str> {
    // With no early exit, this takes many bytes at a time.
    if text.bytes().fold(true, |plain, byte| plain & (b' '..=b'~').contains(&byte)) {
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

/// [`inert`] text of about `limit` bytes. The middle goes, as errors put their cause last.
pub fn excerpt(text: &str, limit: usize) -> Cow<'_, str> {
    let text = inert(text.trim());
    if text.len() <= limit {
        return text;
    }
    let boundary = |near: usize| (0..=near).rfind(|&index| text.is_char_boundary(index)).unwrap_or(0);
    let (head, tail) = (boundary(limit / 2), boundary(text.len() - limit / 2));
    format!("{} ... {}", &text[..head], &text[tail..]).into()
}

/// A word that a shell passes on unchanged. Names from the API server never need the quotes.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    if word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte)) {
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
    fn odd_words_are_quoted() {
        assert_eq!(shell_word("job-1.x"), "job-1.x");
        assert_eq!(shell_word("a'; rm x"), r"'a'\''; rm x'");
    }
}
