//! Commits a session to its directory: reports, then checksums, then `session.json`.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;
use std::thread;

use super::journal::{JOURNAL, Journal};
use crate::files::{TEMPORARY_PREFIX, sha256, write_atomically};
use crate::schema::*;
use crate::{Clock, Error, Result};

/// The file whose appearance finalizes a session.
pub const SESSION: &str = "session.json";
/// The checksums of all the other files, as `sha256sum` writes them.
const CHECKSUMS: &str = "SHA256SUMS";
const ARTIFACTS: &str = "artifacts";

/// Finalizes the session in `directory`. If this is cut short, it can be repeated.
pub fn finalize(directory: &Path, journal: Journal, clock: &dyn Clock) -> Result<BenchmarkSession> {
    remove_leftovers(directory);
    let mut session = journal.assemble();
    session.completed_at = Some(clock.now());
    for format in session.configuration.reports.formats.clone() {
        match write_report(directory, &session, format, clock) {
            Ok(artifact) => session.artifacts.push(artifact),
            Err(error) => {
                let advice = "`lanebench export`, `plot` and `report` can make it from the session.";
                session.diagnostics.push(Diagnostic::new(
                    Severity::Error,
                    "report.lost",
                    "a report was not written",
                    error,
                    advice,
                ));
                if session.status == SessionStatus::Completed {
                    session.status = SessionStatus::Partial;
                }
            }
        }
    }

    let (journal_path, path) = (directory.join(JOURNAL), directory.join(SESSION));
    let journal =
        File::open(&journal_path).and_then(|file| file.sync_all()).and_then(|()| fs::read(&journal_path));
    let mut sums = format!("{}  {JOURNAL}\n", sha256(&journal.map_err(Error::at(&journal_path))?));
    sums.extend(session.artifacts.iter().map(|artifact| format!("{}  {}\n", artifact.sha256, artifact.path)));
    let mut json = serde_json::to_vec(&session).map_err(|error| Error::invalid(&path, error))?;
    json.push(b'\n');

    // Hashing and writing each take a while for a large session.
    let staged = directory.join(format!("{TEMPORARY_PREFIX}{SESSION}"));
    let (sum, written) = thread::scope(|scope| {
        let sum = scope.spawn(|| sha256(&json));
        let written = write_atomically(&staged, |file| file.write_all(&json));
        (sum.join().expect("hashing does not panic"), written)
    });
    written?;
    write_atomically(&directory.join(CHECKSUMS), |file| writeln!(file, "{sums}{sum}  {SESSION}"))?;
    fs::rename(&staged, &path).map_err(Error::at(&path))?;
    Ok(session)
}

/// Removes what an earlier attempt left half-written, so that the checksums cover every file.
fn remove_leftovers(directory: &Path) {
    let entries =
        [directory, &directory.join(ARTIFACTS)].map(fs::read_dir).into_iter().flatten().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(TEMPORARY_PREFIX)) {
        fs::remove_file(entry.path()).ok();
    }
}

fn write_report(
    directory: &Path,
    session: &BenchmarkSession,
    format: ReportFormat,
    clock: &dyn Clock,
) -> Result<Artifact> {
    let extension = if format == ReportFormat::Text { "txt".into() } else { format.to_string() };
    let artifact_id = format!("results.{extension}");
    let path = format!("{ARTIFACTS}/{artifact_id}");
    let bytes = crate::report::artifact(format, session).map_err(Error::at(path.as_ref()))?;
    write_atomically(&directory.join(&path), |file| file.write_all(&bytes))?;
    let (kind, format) = ("report".into(), format.to_string());
    Ok(Artifact { artifact_id, kind, format, path, sha256: sha256(&bytes), created_at: clock.now() })
}

/// Checks `bytes`, read from `path`, against the checksums beside that file, if they list it.
pub fn verify(path: &Path, bytes: &[u8]) -> Result<()> {
    let sums_path = path.with_file_name(CHECKSUMS);
    let sums = match fs::read_to_string(&sums_path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        sums => sums.map_err(Error::at(&sums_path))?,
    };
    let mut listed = sums.lines().filter_map(|line| line.split_once("  "));
    match listed.find(|(_, name)| path.file_name().is_some_and(|file| file == *name)) {
        Some((sum, _)) if sum != sha256(bytes) => Err(Error::invalid(
            path,
            format!("it has changed since it was written: its checksum is not the one in {CHECKSUMS}"),
        )),
        _ => Ok(()),
    }
}
