//! JSON values that know their file, line and field, so that a mistake can be reported and reading go on.
//!
//! A method that returns `None` has recorded an error.

use std::cell::RefCell;
use std::fmt;

use indexmap::IndexMap;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::error::{Error, choose_from};

/// One JSON text, and the errors found in it so far.
pub struct Document<'a> {
    file: &'a str,
    text: &'a str,
    first_line: usize,
    errors: RefCell<Vec<Error>>,
}

impl<'a> Document<'a> {
    /// `text` begins on line `first_line` of `file`.
    pub fn new(file: &'a str, text: &'a str, first_line: usize) -> Self {
        Self { file, text, first_line, errors: RefCell::default() }
    }

    /// The outermost value, if the text is JSON of at most `limit` bytes.
    pub fn root(&self, limit: usize) -> Option<Node<'_>> {
        if self.text.len() > limit {
            let cause = format!("found {} bytes; the limit is {limit}", self.text.len());
            return self.record(0, "", cause, "shorten it".into());
        }
        match serde_json::from_str::<&RawValue>(self.text) {
            Ok(raw) => Some(Node { document: self, raw: raw.get(), field: String::new() }),
            Err(error) => {
                let message = error.to_string();
                let reason = message.rsplit_once(" at line ").map_or(&*message, |(reason, _)| reason);
                let cause = format!("invalid JSON at column {}: {reason}", error.column());
                let fix = "write strict JSON: double quotes, no comments, no comma before a closing bracket, \
                           and each workload on one line";
                self.record(error.line().saturating_sub(1), "", cause, fix.into())
            }
        }
    }

    /// How many errors have been recorded.
    pub fn error_count(&self) -> usize {
        self.errors.borrow().len()
    }

    /// The errors recorded so far, which the document then forgets.
    pub fn take_errors(&self) -> Vec<Error> {
        self.errors.take()
    }

    fn record<T>(&self, lines_before: usize, field: &str, cause: String, fix: String) -> Option<T> {
        let line = self.first_line + lines_before;
        self.errors.borrow_mut().push(Error {
            file: self.file.into(),
            line,
            field: field.into(),
            cause,
            fix,
        });
        None
    }
}

/// A value within a [`Document`].
#[derive(Clone)]
pub struct Node<'a> {
    document: &'a Document<'a>,
    raw: &'a str,
    field: String,
}

impl<'a> Node<'a> {
    /// The line on which the value begins.
    pub fn line(&self) -> usize {
        self.document.first_line + self.lines_before()
    }

    fn lines_before(&self) -> usize {
        let offset = self.raw.as_ptr().addr() - self.document.text.as_ptr().addr();
        self.document.text[..offset].matches('\n').count()
    }

    /// The value as it was written.
    pub fn raw(&self) -> &'a str {
        self.raw
    }

    /// Records an error here.
    pub fn fail<T>(&self, cause: impl Into<String>, fix: impl Into<String>) -> Option<T> {
        if self.document.error_count() >= crate::limits::ERRORS {
            return None;
        }
        self.document.record(self.lines_before(), &self.field, cause.into(), fix.into())
    }

    /// Records an error here that quotes the value.
    pub fn reject<T>(&self, fix: impl Into<String>) -> Option<T> {
        const SHOWN: usize = 60;
        let shown: String = self.raw.chars().take(SHOWN).collect();
        let ellipsis = if shown.len() < self.raw.len() { "..." } else { "" };
        let one_line = shown.lines().map(str::trim).collect::<Vec<_>>().join(" ");
        self.fail(format!("found {one_line}{ellipsis}"), fix)
    }

    /// Whether the value is `null`.
    pub fn is_null(&self) -> bool {
        self.raw == "null"
    }

    /// The value as a `T`; `expected` says in words what that is.
    pub fn parse<T: Deserialize<'a>>(&self, expected: &str) -> Option<T> {
        serde_json::from_str(self.raw).ok().or_else(|| self.reject(format!("write {expected}")))
    }

    /// The value as a string.
    pub fn string(&self) -> Option<String> {
        self.parse("a string, in double quotes")
    }

    /// The value as one of `choices`.
    pub fn choice<'c>(&self, choices: &[&'c str]) -> Option<&'c str> {
        let word = self.string()?;
        let found = choices.iter().copied().find(|choice| *choice == word);
        found.or_else(|| self.reject(choose_from(&word, choices.iter().copied())))
    }

    /// The value as a whole number of at least `least`. `14.0` is 14.
    pub fn size(&self, least: usize) -> Option<usize> {
        const LARGEST_EXACT: f64 = (1u64 << 53) as f64;
        match self.raw.parse::<f64>() {
            Ok(number) if number.fract() == 0.0 && (least as f64..LARGEST_EXACT).contains(&number) => {
                Some(number as usize)
            }
            _ => self.reject(format!("write a whole number, at least {least} and below 2^53")),
        }
    }

    /// Reads every item of a list, so that each bad one is reported.
    pub fn list<T>(&self, read: impl FnMut(Node<'a>) -> Option<T>) -> Option<Vec<T>> {
        let items: Vec<&RawValue> = self.parse("a list: [...]")?;
        let nodes = items.iter().enumerate().map(|(i, raw)| self.child(raw, format!("{}[{i}]", self.field)));
        nodes.map(read).collect::<Vec<_>>().into_iter().collect()
    }

    /// The members of an object with any keys, in their written order.
    pub fn members(&self) -> Option<IndexMap<String, Node<'a>>> {
        let Members(pairs) = self.parse("an object: {...}")?;
        let mut members = IndexMap::new();
        for (key, raw) in pairs {
            let field = if self.field.is_empty() { key.clone() } else { format!("{}.{key}", self.field) };
            let node = self.child(raw, field);
            if members.contains_key(&key) {
                node.fail::<()>("this key appears twice", "remove one of the two");
            }
            members.insert(key, node);
        }
        Some(members)
    }

    /// An object with only the `known` keys. Keys that start with `_` or `$` are comments.
    pub fn object(&self, known: &[&str]) -> Option<Object<'a>> {
        let members = self.members()?;
        for (key, node) in &members {
            if !known.contains(&key.as_str()) && !key.starts_with(['_', '$']) {
                let choices = choose_from(key, known.iter().copied());
                node.fail::<()>(
                    "unknown key",
                    format!("{choices} (a key that starts with `_` is a comment)"),
                );
            }
        }
        Some(Object { node: self.clone(), members })
    }

    fn child(&self, raw: &'a RawValue, field: String) -> Node<'a> {
        Node { document: self.document, raw: raw.get(), field }
    }
}

/// An object whose keys have been checked.
pub struct Object<'a> {
    node: Node<'a>,
    members: IndexMap<String, Node<'a>>,
}

impl<'a> Object<'a> {
    /// The member `key`, unless it is absent or `null`. Records nothing.
    pub fn optional(&self, key: &str) -> Option<&Node<'a>> {
        self.members.get(key).filter(|node| !node.is_null())
    }

    /// The member `key`; `example` is a value to suggest if it is absent.
    pub fn required(&self, key: &str, example: &str) -> Option<&Node<'a>> {
        let missing = || self.node.fail(format!("`{key}` is missing"), format!("add \"{key}\": {example}"));
        self.members.get(key).or_else(missing)
    }

    /// The optional string `key`, or an empty one.
    pub fn text(&self, key: &str) -> String {
        self.optional(key).and_then(Node::string).unwrap_or_default()
    }

    /// The optional list of strings `key`, or an empty one.
    pub fn strings(&self, key: &str) -> Vec<String> {
        self.optional(key).and_then(|node| node.list(|item| item.string())).unwrap_or_default()
    }
}

/// An object's members with repeated keys kept, which a map would hide.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
