//! The file in which a suite keeps the hashes of its confirmed snippets.

use std::collections::BTreeMap;
use std::fmt;

use super::Scope;
use super::form::HASH_LENGTH;
use crate::case::Case;
use crate::error::Error;

/// Hashes from [`Case::confirmation`], each with its definition's name for whoever reads the file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Confirmations(BTreeMap<String, String>);

impl Confirmations {
    /// The file's path from the suite's root.
    pub const PATH: &str = "definitions/confirmed-snippets.txt";

    /// Reads the file's text. An error calls the file `shown`.
    pub fn parse(shown: &str, text: &str) -> Result<Self, Error> {
        let lines = (1..).zip(text.lines().map(str::trim));
        let entries =
            lines.filter(|(_, text)| !text.is_empty() && !text.starts_with('#')).map(|(line, text)| {
                let (hash, name) = text.split_once(' ').unwrap_or((text, ""));
                if hash.len() != HASH_LENGTH || !hash.bytes().all(|digit| digit.is_ascii_hexdigit()) {
                    let fix = "remove the line; `lanebench test --snippets` writes it again";
                    return Err(Error {
                        line,
                        ..Error::in_file(shown, "the line does not start with a hash", fix)
                    });
                }
                Ok((hash.into(), name.trim().into()))
            });
        entries.collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn contains(&self, hash: &str) -> bool {
        self.0.contains_key(hash)
    }

    /// Records that the snippet of `case` agreed with the contract.
    pub fn insert(&mut self, case: &Case, scope: Scope) {
        self.0.insert(case.confirmation(scope), case.definition.name.clone());
    }

    /// Withdraws whatever confirms `case`.
    pub fn remove(&mut self, case: &Case) {
        for scope in [Scope::AnySize, Scope::ListedSize] {
            self.0.remove(&case.confirmation(scope));
        }
    }
}

/// The file's text.
impl fmt::Display for Confirmations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "# Snippets that `lanebench test --snippets` has confirmed. Keep this file with the suite."
        )?;
        self.0.iter().try_for_each(|(hash, name)| writeln!(f, "{hash} {name}"))
    }
}
