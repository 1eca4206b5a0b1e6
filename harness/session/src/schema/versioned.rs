//! Reading stored models: the format and version are judged before anything else.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// The version that this build writes, and the newest that it reads.
pub const SCHEMA_VERSION: u32 = 1;
/// The `format` of a stored session.
pub const SESSION_FORMAT: &str = "lanebench.session";
/// The `format` of a stored comparison.
pub const HISTORY_FORMAT: &str = "lanebench.history";

#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Header {
    format: Option<String>,
    schema_version: Option<serde_json::Value>,
}

/// Parses `text`, which came from `path`, as a model in the given format.
pub(super) fn parse<T: DeserializeOwned>(text: &str, path: &Path, format: &str) -> Result<T> {
    // Our own files start with the two fields, which spares a pass over a large file.
    if !text.starts_with(&format!(r#"{{"format":"{format}","schema_version":{SCHEMA_VERSION},"#)) {
        let header = serde_json::from_str(text).map_err(|error| Error::invalid(path, error))?;
        check(header, format).map_err(|problem| Error::invalid(path, problem))?;
    }
    serde_json::from_str(text).map_err(|error| Error::invalid(path, error))
}

fn check(header: Header, format: &str) -> Result<(), String> {
    match header.format {
        Some(found) if found == format => {}
        Some(found) => return Err(format!("its `format` is {found:?}, not {format:?}")),
        None => return Err(format!("it is not a {format} file: it has no `format` field")),
    }
    match header.schema_version {
        Some(version) if version == SCHEMA_VERSION => Ok(()),
        Some(version) if !version.is_u64() => {
            Err(format!("its `schema_version` is {version}, not an integer"))
        }
        Some(version) => {
            Err(format!("it is {format} version {version}; this build reads up to {SCHEMA_VERSION}"))
        }
        None => Err("it has no `schema_version` field".into()),
    }
}
