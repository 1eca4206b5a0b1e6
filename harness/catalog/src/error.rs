//! What is wrong with a file, and how to mend it.

use std::fmt;

/// One mistake in one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The file, as the user would open it.
    pub file: String,
    /// The line, counted from 1.
    pub line: usize,
    /// The dotted path of the field; empty for the file as a whole.
    pub field: String,
    /// What was found.
    pub cause: String,
    /// What to do about it.
    pub fix: String,
}

impl Error {
    /// A mistake that concerns the whole of `file`.
    pub fn in_file(file: impl fmt::Display, cause: impl fmt::Display, fix: impl fmt::Display) -> Self {
        let (file, cause, fix) = (file.to_string(), cause.to_string(), fix.to_string());
        Self { file, line: 1, field: String::new(), cause, fix }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: ", self.file, self.line)?;
        if !self.field.is_empty() {
            write!(f, "`{}`: ", self.field)?;
        }
        write!(f, "{}\n    fix: {}", self.cause, self.fix)
    }
}

impl std::error::Error for Error {}

/// Every mistake that was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Errors(pub Vec<Error>);

impl fmt::Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for error in &self.0 {
            writeln!(f, "{error}")?;
        }
        match self.0.len() {
            1 => write!(f, "1 error"),
            count if count >= crate::limits::ERRORS => write!(f, "stopped after {count} errors"),
            count => write!(f, "{count} errors"),
        }
    }
}

impl std::error::Error for Errors {}

impl From<Error> for Errors {
    fn from(error: Error) -> Self {
        Self(vec![error])
    }
}

/// The known word that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let allowed = word.len().div_ceil(3);
    known
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= allowed)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// The fix for an unknown word: its likely spelling, or else the choices.
pub(crate) fn choose_from<'a>(word: &str, known: impl IntoIterator<Item = &'a str> + Clone) -> String {
    match closest(word, known.clone()) {
        Some(spelling) => format!("did you mean `{spelling}`?"),
        None => match known.into_iter().collect::<Vec<_>>() {
            choices if choices.is_empty() => "remove it".into(),
            choices => format!("use one of: {}", choices.join(", ")),
        },
    }
}
