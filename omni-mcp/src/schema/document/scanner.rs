//! Checks JSON text, builds its tape and detects duplicate keys, in one pass.

#![expect(clippy::inline_always, reason = "a call costs as much as scanning a short string")]

use std::{cell::OnceCell, hash::BuildHasher};

use foldhash::{HashSet, fast::RandomState};
use serde::de::{Error, IgnoredAny};

use super::{Json, Tape, Token};

/// The nesting limit of `serde_json`.
const MAX_DEPTH: usize = 127;

/// A shorter number with no exponent cannot overflow `f64`.
const MAX_FINITE_NUMBER_BYTES: usize = 300;

/// Up to this many keys, comparing each pair is faster than hashing.
const MAX_PAIRWISE_KEYS: usize = 16;

/// The initial capacity of a tape is an estimate from the text's size, up to this.
const MAX_RESERVED_TOKENS: usize = 1 << 14;

pub(super) fn scan_document(text: &str) -> serde_json::Result<Tape> {
    if u32::try_from(text.len()).is_err() {
        return Err(Error::custom("the text is larger than 4 GiB"));
    }
    let tokens = Vec::with_capacity((text.len() / 4 + 1).min(MAX_RESERVED_TOKENS));
    let mut scanner = Scanner { text, tape: Tape { tokens, ..Tape::default() }, cause: "" };
    let end = scanner.scan_value(0, 0);
    if end.is_some_and(|end| skip_whitespace(text.as_bytes(), end) == text.len()) {
        return Ok(scanner.tape);
    }
    // `IgnoredAny` locates a syntax error without building a tree.
    serde_json::from_str::<IgnoredAny>(text)?;
    Err(Error::custom(scanner.cause))
}

/// Each `scan_` method takes the offset of a value and returns the offset after it, or `None` if the
/// text is not valid.
struct Scanner<'t> {
    text: &'t str,
    tape: Tape,
    /// The error, if it is one that `IgnoredAny` does not detect.
    cause: &'static str,
}

#[expect(clippy::cast_possible_truncation, reason = "the length of `text` fits in `u32`")]
impl Scanner<'_> {
    #[inline(always)]
    fn scan_value(&mut self, offset: usize, depth: usize) -> Option<usize> {
        let bytes = self.text.as_bytes();
        let start = skip_whitespace(bytes, offset);
        let match_word = |word: &[u8]| bytes[start..].starts_with(word).then(|| start + word.len());
        let end = match *bytes.get(start)? {
            b'"' => return self.scan_string(start),
            b'[' => return self.scan_container(start, depth, b']'),
            b'{' => return self.scan_container(start, depth, b'}'),
            b't' => match_word(b"true")?,
            b'f' => match_word(b"false")?,
            b'n' => match_word(b"null")?,
            _ => self.scan_number(start)?,
        };
        self.push_token(start, end, 0);
        Some(end)
    }

    fn push_token(&mut self, start: usize, end: usize, link: usize) {
        self.tape.tokens.push(Token { start: start as u32, end: end as u32, link: link as u32 });
    }

    fn fail_with<T>(&mut self, cause: &'static str) -> Option<T> {
        self.cause = cause;
        None
    }

    fn scan_container(&mut self, start: usize, depth: usize, closing_byte: u8) -> Option<usize> {
        if depth >= MAX_DEPTH {
            return self.fail_with("recursion limit exceeded");
        }
        let bytes = self.text.as_bytes();
        let index = self.tape.tokens.len();
        self.push_token(start, 0, 0);
        // One bit for each key, selected by its length and its first and last bytes. Keys with
        // different bits are different, so most objects need no comparison.
        let (mut key_bits, mut may_repeat_key) = (0_u64, false);
        let mut offset = skip_whitespace(bytes, start + 1);
        let mut has_child = *bytes.get(offset)? != closing_byte;
        while has_child {
            if closing_byte == b'}' {
                let key_start = expect_byte(bytes, offset, b'"')?;
                let key_end = self.scan_string(key_start)?;
                let (first, last) =
                    (usize::from(bytes[key_start + 1]), usize::from(bytes[key_end - 2]));
                let bit = 1 << (((key_end - key_start) * 29 + first * 7 + last) % 64);
                may_repeat_key |= key_bits & bit != 0 || self.tape.tokens.last()?.link != 0;
                key_bits |= bit;
                offset = expect_byte(bytes, key_end, b':')? + 1;
            }
            offset = skip_whitespace(bytes, self.scan_value(offset, depth + 1)?);
            has_child = *bytes.get(offset)? == b',';
            offset += usize::from(has_child);
        }
        let end = expect_byte(bytes, offset, closing_byte)? + 1;
        let link = self.tape.tokens.len() as u32;
        self.tape.tokens[index] = Token { start: start as u32, end: end as u32, link };
        if may_repeat_key && has_duplicate_key(Json::new(self.text, &self.tape, index as u32)) {
            self.tape.has_duplicate_key = true;
        }
        Some(end)
    }

    #[inline(always)]
    fn scan_string(&mut self, start: usize) -> Option<usize> {
        let bytes = self.text.as_bytes();
        let offset = find_string_delimiter(bytes, start + 1)?;
        if bytes[offset] != b'"' {
            return self.scan_escaped_string(start, offset);
        }
        self.push_token(start, offset + 1, 0);
        Some(offset + 1)
    }

    /// `offset` is that of the first backslash or control character.
    fn scan_escaped_string(&mut self, start: usize, mut offset: usize) -> Option<usize> {
        let bytes = self.text.as_bytes();
        loop {
            offset = match (bytes[offset], bytes.get(offset + 1)) {
                (b'"', _) => break,
                (b'\\', Some(b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't')) => offset + 2,
                (b'\\', Some(b'u')) => self.scan_unicode_escape(offset)?,
                _ => return None,
            };
            offset = find_string_delimiter(bytes, offset)?;
        }
        self.tape.unescaped.push(OnceCell::new());
        self.push_token(start, offset + 1, self.tape.unescaped.len());
        Some(offset + 1)
    }

    fn scan_unicode_escape(&mut self, start: usize) -> Option<usize> {
        let bytes = self.text.as_bytes();
        let read_code_unit = |offset: usize| {
            let digits = bytes.get(offset..offset + 6)?.strip_prefix(b"\\u")?;
            (digits.iter())
                .try_fold(0, |unit, &digit| Some(unit * 16 + char::from(digit).to_digit(16)?))
        };
        match read_code_unit(start)? {
            0xD800..0xDC00 if matches!(read_code_unit(start + 6), Some(0xDC00..0xE000)) => {
                Some(start + 12)
            }
            0xD800..0xE000 => self.fail_with("lone surrogate in hex escape"),
            _ => Some(start + 6),
        }
    }

    fn scan_number(&mut self, start: usize) -> Option<usize> {
        let bytes = self.text.as_bytes();
        let mut end = start + usize::from(bytes[start] == b'-');
        end = if bytes.get(end) == Some(&b'0') { end + 1 } else { skip_digits(bytes, end)? };
        if bytes.get(end) == Some(&b'.') {
            end = skip_digits(bytes, end + 1)?;
        }
        let mut may_overflow = end - start > MAX_FINITE_NUMBER_BYTES;
        if matches!(bytes.get(end), Some(b'e' | b'E')) {
            let sign = *bytes.get(end + 1)?;
            may_overflow |= sign != b'-';
            end = skip_digits(bytes, end + 1 + usize::from(matches!(sign, b'+' | b'-')))?;
        }
        if may_overflow && serde_json::from_str::<f64>(&self.text[start..end]).is_err() {
            return self.fail_with("number out of range");
        }
        Some(end)
    }
}

fn skip_whitespace(bytes: &[u8], mut offset: usize) -> usize {
    while let Some(&byte @ ..=b' ') = bytes.get(offset)
        && matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
    {
        offset += 1;
    }
    offset
}

/// The offset of the next byte that is not whitespace, if that byte is `expected`.
fn expect_byte(bytes: &[u8], offset: usize, expected: u8) -> Option<usize> {
    if *bytes.get(offset)? == expected {
        return Some(offset);
    }
    let offset = skip_whitespace(bytes, offset);
    (*bytes.get(offset)? == expected).then_some(offset)
}

/// The offset after one or more digits.
fn skip_digits(bytes: &[u8], start: usize) -> Option<usize> {
    let mut offset = start;
    while offset < bytes.len() && bytes[offset].is_ascii_digit() {
        offset += 1;
    }
    (offset > start).then_some(offset)
}

/// The offset of the next quote, backslash or control character. Tests eight bytes at a time.
#[inline(always)]
fn find_string_delimiter(bytes: &[u8], mut offset: usize) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // The lowest high bit of the result marks the first byte of `word` that is below `limit`.
    let mark_below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word;
    while let Some(chunk) = bytes[offset..].first_chunk() {
        let word = u64::from_le_bytes(*chunk);
        let is_quote = mark_below(word ^ (ONES * u64::from(b'"')), 1);
        let is_backslash = mark_below(word ^ (ONES * u64::from(b'\\')), 1);
        let marks = (is_quote | is_backslash | mark_below(word, 0x20)) & (ONES << 7);
        if marks != 0 {
            return Some(offset + marks.trailing_zeros() as usize / 8);
        }
        offset += 8;
    }
    let is_delimiter = |&byte: &u8| matches!(byte, b'"' | b'\\' | ..0x20);
    Some(offset + bytes[offset..].iter().position(is_delimiter)?)
}

fn has_duplicate_key(object: Json) -> bool {
    let keys = object.members().map(|(key, _)| key.as_str().unwrap_or_default());
    let mut earlier_keys = [""; MAX_PAIRWISE_KEYS];
    for (index, key) in keys.clone().enumerate() {
        if index == MAX_PAIRWISE_KEYS {
            // Hashes take half the memory of keys. A collision only costs one more pass.
            let (state, mut hashes) = (RandomState::default(), HashSet::default());
            return keys.clone().enumerate().any(|(index, key)| {
                !hashes.insert(state.hash_one(key))
                    && keys.clone().take(index).any(|earlier| earlier == key)
            });
        }
        if earlier_keys[..index].contains(&key) {
            return true;
        }
        earlier_keys[index] = key;
    }
    false
}
