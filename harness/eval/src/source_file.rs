//! A candidate that is a bare source file.

use std::collections::BTreeMap;
use std::path::Path;

use lanebench_catalog::{Error, read_text};

use crate::candidate::{Candidate, Language, contained, regex};

impl Candidate {
    pub(crate) fn from_source_file(path: &Path, definition: Option<&str>) -> Result<Self, Error> {
        let refuse = |cause: &str, fix: &str| Error::in_file(path.display(), cause, fix);
        let text = read_text(path)?;
        let (Some(_), Some(file)) = (Language::of(path), path.file_name().and_then(|name| name.to_str()))
        else {
            return Err(refuse(
                "this is no kind of candidate",
                "give a solution's .json, a .c, .cpp or .rs file, or a folder",
            ));
        };
        let named =
            regex(r"(?m)^// *definition: *(.*?)\s*$").captures(&text).map(|found| found[1].to_owned());
        let definition = definition.map(String::from).or(named).ok_or_else(|| {
            refuse(
                "it does not name its definition",
                "add --definition NAME, or a line `// definition: NAME`",
            )
        })?;
        let mut sources = BTreeMap::new();
        collect(path.parent().unwrap_or(Path::new("")), file, text, &mut sources)?;
        Ok(Self {
            name: file.into(),
            origin: path.into(),
            definition,
            sources,
            entry_file: file.into(),
            tune: true,
            ..Self::default()
        })
    }
}

/// Adds a file and the headers that it includes from its own folder, so that an edit of any of them is a change.
fn collect(
    folder: &Path,
    path: &str,
    text: String,
    sources: &mut BTreeMap<String, String>,
) -> Result<(), Error> {
    let include = regex(r#"(?m)^\s*#\s*include\s*"([^"]+)""#);
    let beside =
        |found: regex::Captures| contained(&Path::new(path).with_file_name(&found[1]).to_string_lossy());
    let headers = Vec::from_iter(include.captures_iter(&text).filter_map(beside));
    sources.insert(path.into(), text);
    for header in headers {
        if !sources.contains_key(&header) && folder.join(&header).is_file() {
            collect(folder, &header, read_text(&folder.join(&header))?, sources)?;
        }
    }
    Ok(())
}
