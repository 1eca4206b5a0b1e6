//! Reading and writing whole files.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// How the name of a file starts while it is being written.
pub(crate) const TEMPORARY_PREFIX: &str = ".tmp";

/// The SHA-256 of `bytes`, in hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    hexadecimal(&Sha256::digest(bytes))
}

pub(crate) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Reads a UTF-8 file, without its byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let mut text = fs::read_to_string(path).map_err(Error::at(path))?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

/// Refuses a file of over `limit_mib`, without reading it.
pub(crate) fn check_size(path: &Path, limit_mib: u64) -> Result<()> {
    if fs::metadata(path).map_err(Error::at(path))?.len() > limit_mib << 20 {
        return Err(Error::invalid(path, format!("the file is over the limit of {limit_mib} MiB")));
    }
    Ok(())
}

/// Creates or replaces `path`, and any missing folders, so that a reader sees all of it or none.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let attempt = || -> io::Result<()> {
        fs::create_dir_all(folder)?;
        // `make_in` gives the usual permissions; a plain temporary file is private to its owner.
        let file = tempfile::Builder::new()
            .prefix(TEMPORARY_PREFIX)
            .make_in(folder, |name| fs::File::create_new(name))?;
        let mut buffered = BufWriter::with_capacity(1 << 16, file.as_file());
        write(&mut buffered)?;
        buffered.into_inner()?.sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    attempt().map_err(Error::at(path))
}
