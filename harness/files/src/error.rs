//! What can go wrong with configuration and stored files.

use std::path::PathBuf;

/// The result of an operation on files or settings.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error that ends a command. Failures of one benchmark are results, not errors.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting or argument cannot be used.
    #[error("{0}")]
    Configuration(String),
    /// A file does not hold what it should.
    #[error("{}: {problem}", path.display())]
    Invalid {
        /// The file.
        path: PathBuf,
        /// What is wrong with it, and where.
        problem: String,
    },
    /// A file cannot be read or written.
    #[error("{}: {cause}", path.display())]
    Storage {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        cause: std::io::Error,
    },
}

impl Error {
    /// An error in the contents of `path`.
    pub fn invalid(path: impl Into<PathBuf>, problem: impl ToString) -> Self {
        Self::Invalid { path: path.into(), problem: problem.to_string() }
    }

    /// For `map_err`: adds `path` to an I/O error.
    pub fn at(path: &std::path::Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Storage { path: path.to_owned(), cause }
    }
}
