//! A parsed JSON document that preserves the source text of each value.
//!
//! `serde_json::Value` would round long numbers and drop duplicate keys, and can take over 100
//! times the size of its text. A document is a flat tape of 12 bytes for each key and value.

mod equality;
mod instance;
mod scanner;

use std::{cell::OnceCell, iter, ops::Range, ptr};

pub(super) use instance::Representation;

pub(crate) struct Document<S> {
    text: S,
    tape: Tape,
}

#[derive(Default)]
struct Tape {
    /// The keys and values in source order, each container before its descendants.
    tokens: Vec<Token>,
    /// The content of each string that has an escape, decoded on first use.
    unescaped: Vec<OnceCell<Box<str>>>,
    /// For each token, the result of [`Json::parse_embedded`]. Allocated on first use.
    embedded: OnceCell<Box<[EmbeddedDocument]>>,
    has_duplicate_key: bool,
}

type EmbeddedDocument = OnceCell<Box<Document<String>>>;

#[derive(Clone, Copy)]
struct Token {
    start: u32,
    end: u32,
    /// For a container, the index after its last descendant. For a string with an escape, one more
    /// than its index in `Tape::unescaped`. Otherwise zero.
    link: u32,
}

/// One value in a document.
#[derive(Clone, Copy)]
pub(crate) struct Json<'d> {
    source: &'d str,
    tape: &'d Tape,
    index: u32,
    /// The first byte of the value, which determines its type.
    first_byte: u8,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Type {
    Null,
    Boolean,
    Number,
    String,
    List,
    Object,
}

/// One segment of the path to a value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PathSegment<'d> {
    Key(&'d str),
    Index(usize),
}

impl<S: AsRef<str>> Document<S> {
    /// Accepts the same text as `serde_json::Value`.
    pub fn parse(text: S) -> serde_json::Result<Self> {
        let tape = scanner::scan_document(text.as_ref())?;
        Ok(Self { text, tape })
    }

    pub fn root(&self) -> Json<'_> {
        Json::new(self.text.as_ref(), &self.tape, 0)
    }
}

impl<'d> Json<'d> {
    #[inline]
    fn new(source: &'d str, tape: &'d Tape, index: u32) -> Self {
        let first_byte = source.as_bytes()[tape.tokens[index as usize].start as usize];
        Self { source, tape, index, first_byte }
    }

    #[inline]
    fn token(self) -> Token {
        self.tape.tokens[self.index as usize]
    }

    /// The source text of the value.
    #[inline]
    pub fn text(self) -> &'d str {
        &self.source[self.span()]
    }

    /// The byte range of the value in the document.
    #[inline]
    pub fn span(self) -> Range<usize> {
        let Token { start, end, .. } = self.token();
        start as usize..end as usize
    }

    /// An ID that is unique to this node, even among equal values.
    pub fn get_node_id(self) -> usize {
        ptr::from_ref(&self.tape.tokens[self.index as usize]).addr()
    }

    #[inline]
    pub fn kind(self) -> Type {
        match self.first_byte {
            b'n' => Type::Null,
            b't' | b'f' => Type::Boolean,
            b'"' => Type::String,
            b'[' => Type::List,
            b'{' => Type::Object,
            _ => Type::Number,
        }
    }

    pub fn is_container(self) -> bool {
        matches!(self.first_byte, b'[' | b'{')
    }

    /// The number of keys and values in this value, including itself.
    pub fn count_nodes(self) -> usize {
        (self.get_end_index() - self.index) as usize
    }

    #[inline]
    fn get_end_index(self) -> u32 {
        if self.is_container() { self.token().link } else { self.index + 1 }
    }

    #[inline]
    pub fn as_str(self) -> Option<&'d str> {
        if self.first_byte != b'"' {
            return None;
        }
        let Token { start, end, link } = self.token();
        Some(match link.checked_sub(1) {
            None => &self.source[start as usize + 1..end as usize - 1],
            Some(slot) => self.unescape_string(slot as usize),
        })
    }

    #[cold]
    fn unescape_string(self, slot: usize) -> &'d str {
        let unescape = || serde_json::from_str(self.text()).expect("the scanner checked it");
        self.tape.unescaped[slot].get_or_init(unescape)
    }

    /// The content of this string parsed as JSON, if it is well-formed. It is retained as long as
    /// the document.
    pub fn parse_embedded(self) -> Option<Self> {
        let content = self.as_str()?;
        let allocate = || self.tape.tokens.iter().map(|_| OnceCell::new()).collect();
        let slot = &self.tape.embedded.get_or_init(allocate)[self.index as usize];
        if slot.get().is_none() {
            _ = slot.set(Box::new(Document::parse(content.to_owned()).ok()?));
        }
        slot.get().map(|document| document.root())
    }

    /// The items of a list. Their `len` takes linear time.
    pub fn items(self) -> Items<'d> {
        self.iterate_children(b'[')
    }

    /// The key-value pairs of an object, in source order. Their `len` takes linear time.
    #[inline]
    pub fn members(self) -> Members<'d> {
        Members(self.iterate_children(b'{'))
    }

    #[inline]
    fn iterate_children(self, opening_byte: u8) -> Items<'d> {
        let end_index = if self.first_byte == opening_byte { self.token().link } else { 0 };
        Items { source: self.source, tape: self.tape, index: self.index + 1, end_index }
    }

    pub fn get(self, key: &str) -> Option<Self> {
        self.members().find(|(name, _)| name.as_str() == Some(key)).map(|(_, value)| value)
    }

    /// The items of a list or the values of an object, each with its path segment.
    pub fn children(self) -> impl Iterator<Item = (PathSegment<'d>, Self)> {
        let items = self.items().enumerate().map(|(index, item)| (PathSegment::Index(index), item));
        let key = |key: Self| PathSegment::Key(key.as_str().unwrap_or_default());
        items.chain(self.members().map(move |(name, value)| (key(name), value)))
    }

    /// Whether any object in the document of this value has a duplicate key.
    pub fn is_in_document_with_duplicate_key(self) -> bool {
        self.tape.has_duplicate_key
    }

    /// The keys that occur more than once in this object.
    pub fn find_duplicate_keys(self) -> Vec<&'d str> {
        if !self.tape.has_duplicate_key {
            return Vec::new();
        }
        let mut keys: Vec<_> = self.members().filter_map(|(key, _)| key.as_str()).collect();
        keys.sort_unstable();
        keys.chunk_by(PartialEq::eq).filter(|group| group.len() > 1).map(|group| group[0]).collect()
    }

    /// The end offsets of this value and of all nested keys and values, in ascending order.
    pub fn collect_ends(self) -> Vec<u32> {
        let tokens = &self.tape.tokens[self.index as usize..self.get_end_index() as usize];
        let mut ends: Vec<_> = tokens.iter().map(|token| token.end).collect();
        ends.sort_unstable();
        ends
    }
}

/// Consecutive siblings on a tape.
#[derive(Clone)]
pub(crate) struct Items<'d> {
    source: &'d str,
    tape: &'d Tape,
    index: u32,
    end_index: u32,
}

impl<'d> Iterator for Items<'d> {
    type Item = Json<'d>;

    #[inline]
    fn next(&mut self) -> Option<Json<'d>> {
        if self.index >= self.end_index {
            return None;
        }
        let item = Json::new(self.source, self.tape, self.index);
        self.index = item.get_end_index();
        Some(item)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let mut rest = self.clone();
        let length = iter::from_fn(|| rest.next()).count();
        (length, Some(length))
    }
}

impl ExactSizeIterator for Items<'_> {}

#[derive(Clone)]
pub(crate) struct Members<'d>(Items<'d>);

impl<'d> Iterator for Members<'d> {
    type Item = (Json<'d>, Json<'d>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        Some((self.0.next()?, self.0.next()?))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let length = self.0.len() / 2;
        (length, Some(length))
    }
}

impl ExactSizeIterator for Members<'_> {}
