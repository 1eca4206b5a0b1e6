//! `lanebench collect`.

use std::path::PathBuf;
use std::process::ExitCode;

use lanebench_run::notice;
use lanebench_session::schema::SessionStatus;
use lanebench_session::{Store, SystemClock, criterion};

use super::bench::conclude;
use crate::context::Context;
use crate::output;

/// Finalize the sessions of runs that were killed, or turn Criterion's output into a session
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  lanebench collect\n  lanebench collect target/criterion --baseline main"
)]
pub struct Collect {
    /// Criterion's directory, or a session's id [default: unfinished sessions, else cargo's Criterion directory]
    #[arg(value_name = "CRITERION_DIR")]
    source: Option<PathBuf>,
    /// Convert this saved baseline, and not the last run
    #[arg(long, value_name = "NAME")]
    baseline: Option<String>,
    /// A name for the new session
    #[arg(long, value_name = "NAME")]
    id: Option<String>,
}

impl Collect {
    pub fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let store = Store::new(context.configuration(None)?.storage.root);
        let (ids, home) = (store.ids()?, self.source.clone().unwrap_or_else(criterion::home));
        let wants_new_session = self.baseline.is_some() || self.id.is_some();
        let unfinished = Vec::from_iter(ids.iter().filter(|id| !store.is_finalized(id)).cloned());
        let stored = match &self.source {
            _ if wants_new_session => Vec::new(),
            None if !unfinished.is_empty() => unfinished,
            None if !criterion::has_baseline(&home, criterion::LATEST) => Vec::from_iter(ids.last().cloned()),
            source => {
                let same_place = |id: &&String| {
                    std::path::absolute(store.directory(id)).ok() == std::path::absolute(&home).ok()
                };
                let named = ids.iter().find(|id| source.as_deref() == Some(id.as_ref()) || same_place(id));
                let converted = criterion::last_session_id(&home)?.filter(|id| store.contains(id));
                Vec::from_iter(named.cloned().or(converted))
            }
        };

        if stored.is_empty() {
            let baseline = self.baseline.as_deref().unwrap_or(criterion::LATEST);
            let session = store.import(&home, baseline, &self.id.unwrap_or_default(), &SystemClock)?;
            return conclude(context, &session, &store);
        }
        let mut all_completed = true;
        let mut errors = Vec::new();
        // One damaged journal must not keep the other sessions unfinished.
        for id in stored {
            match finalize(context, &store, &id) {
                Ok(status) => all_completed &= status == SessionStatus::Completed,
                Err(error) => errors.push(format!("{error:#}")),
            }
        }
        anyhow::ensure!(errors.is_empty(), "{}", errors.join("\n"));
        Ok(output::exit_code(all_completed))
    }
}

fn finalize(context: &Context, store: &Store, id: &str) -> anyhow::Result<SessionStatus> {
    if store.is_finalized(id) {
        let status = store.load_results(id)?.status;
        notice!("session {id} is finalized already; nothing was written");
        return Ok(status);
    }
    let session = store.collect(id, &SystemClock)?;
    conclude(context, &session, store)?;
    Ok(session.status)
}
