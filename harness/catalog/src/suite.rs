//! Pairs definitions with their workload files, and checks the suite as a whole.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::case::Case;
use crate::definition::Definition;
use crate::error::{Error, Errors, closest};
use crate::files::{self, SourceFile, stem};
use crate::json::Document;
use crate::limits;
use crate::resolve::{IMPLICIT_WORKLOAD, read_case};
use crate::snippet::Confirmations;

/// A valid suite.
#[derive(Clone, Debug)]
pub struct Suite {
    /// Every workload: definitions in path order, then workloads as written.
    pub cases: Vec<Case>,
}

impl Suite {
    /// Reads the suite whose `definitions/` and `workloads/` are in `root`.
    pub fn load(root: &Path) -> Result<Self, Errors> {
        let (files, errors) = files::find(root);
        let mut suite = Loader { root, errors }.load(&files)?;
        suite.cases.iter_mut().for_each(|case| case.root = root.into());
        Ok(suite)
    }

    /// Reads a suite that is already in memory.
    pub fn parse(files: &[SourceFile]) -> Result<Self, Errors> {
        Loader { root: Path::new(""), errors: Vec::new() }.load(files)
    }
}

struct Loader<'a> {
    root: &'a Path,
    errors: Vec<Error>,
}

/// A definition file and the workload files that belong to it.
struct Entry<'a> {
    file: &'a SourceFile,
    /// `None` if the file has errors.
    definition: Option<Arc<Definition>>,
    workloads: Vec<&'a SourceFile>,
}

impl Loader<'_> {
    fn load(mut self, files: &[SourceFile]) -> Result<Suite, Errors> {
        let (kept, files): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.path == Confirmations::PATH);
        let (definitions, workloads): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| file.is_definition());
        // An unreadable file may be the very one that would otherwise be reported as missing.
        let all_readable = self.errors.is_empty();
        self.check_count(&workloads)?;
        let mut entries: Vec<Entry> =
            definitions.into_iter().map(|file| self.read_definition(file)).collect();
        let index = self.index(&entries);
        for file in workloads {
            match index.get(stem(&file.path)) {
                Some(&entry) => entries[entry].workloads.push(file),
                None if all_readable => self.report_orphan(file, &index),
                None => {}
            }
        }
        let mut cases = Vec::new();
        for entry in &entries {
            match &entry.definition {
                Some(definition) if entry.workloads.iter().all(|file| lines(file).next().is_none()) => {
                    cases.extend(all_readable.then(|| self.implicit_case(definition)).flatten());
                }
                definition => self.read_workloads(definition.as_ref(), &entry.workloads, &mut cases),
            }
        }
        let confirmations =
            Arc::new(kept.first().map(|file| self.read_confirmations(file)).unwrap_or_default());
        cases.iter_mut().for_each(|case| case.confirmations = confirmations.clone());
        if self.errors.is_empty() {
            return Ok(Suite { cases });
        }
        self.errors.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        self.errors.truncate(limits::ERRORS);
        Err(Errors(self.errors))
    }

    fn shown(&self, path: &str) -> String {
        self.root.join(path).display().to_string()
    }

    fn check_count(&self, workloads: &[&SourceFile]) -> Result<(), Error> {
        let mut all_lines = workloads.iter().flat_map(|file| lines(file).map(move |(line, _)| (file, line)));
        let Some((file, line)) = all_lines.nth(limits::WORKLOADS) else { return Ok(()) };
        let cause = format!("the suite is over the limit of {} workloads", limits::WORKLOADS);
        Err(Error { line, ..Error::in_file(self.shown(&file.path), cause, "split it into several suites") })
    }

    fn read_confirmations(&mut self, file: &SourceFile) -> Confirmations {
        let parsed = Confirmations::parse(&self.shown(&file.path), &file.text);
        parsed.map_err(|error| self.errors.push(error)).unwrap_or_default()
    }

    fn read_definition<'f>(&mut self, file: &'f SourceFile) -> Entry<'f> {
        let shown = self.shown(&file.path);
        let document = Document::new(&shown, &file.text, 1);
        let definition = Definition::read(&document, &file.path, &file.text).map(Arc::new);
        self.errors.extend(document.take_errors());
        Entry { file, definition, workloads: Vec::new() }
    }

    /// A workload file is named after its definition, or after that definition's file.
    fn index(&mut self, entries: &[Entry]) -> HashMap<String, usize> {
        let mut index = HashMap::new();
        for (position, entry) in entries.iter().enumerate() {
            let Some(definition) = &entry.definition else { continue };
            if let Some(earlier) = index.insert(definition.name.clone(), position) {
                let shown = self.shown(&entry.file.path);
                let document = Document::new(&shown, &entry.file.text, 1);
                let fix = format!("rename it: {} has this name too", self.shown(&entries[earlier].file.path));
                document.root(usize::MAX).and_then(|root| root.members()?["name"].reject::<()>(fix));
                self.errors.extend(document.take_errors());
            }
        }
        for (position, entry) in entries.iter().enumerate() {
            index.entry(stem(&entry.file.path).into()).or_insert(position);
        }
        index
    }

    fn report_orphan(&mut self, file: &SourceFile, index: &HashMap<String, usize>) {
        let name = stem(&file.path);
        let create = Path::new(&file.path.replacen("workloads", "definitions", 1)).with_extension("json");
        let mut fix = format!("create {}, or remove this file", self.shown(&create.to_string_lossy()));
        let mut names: Vec<&str> = index.keys().map(String::as_str).collect();
        names.sort_unstable();
        if let Some(similar) = closest(name, names) {
            fix += &format!("; or did you mean `{similar}.jsonl`?");
        }
        self.errors.push(Error::in_file(
            self.shown(&file.path),
            format!("no definition is named `{name}`"),
            fix,
        ));
    }

    fn implicit_case(&mut self, definition: &Arc<Definition>) -> Option<Case> {
        let shown = self.shown(&definition.path);
        let open: Vec<&str> =
            definition.open_axes().chain(definition.scalar_inputs().map(|(name, _)| name)).collect();
        if open.is_empty() {
            let document = Document::new(&shown, IMPLICIT_WORKLOAD, 1);
            let case = read_case(&document, definition);
            self.errors.extend(document.take_errors());
            return case;
        }
        let create =
            Path::new(&definition.path.replacen("definitions", "workloads", 1)).with_extension("jsonl");
        let cause = format!("`{}` has no workloads, and leaves {} open", definition.name, open.join(", "));
        let (create, line) = (self.shown(&create.to_string_lossy()), example_workload(definition));
        self.errors.push(Error::in_file(
            shown,
            cause,
            format!("create {create} with a line such as\n    {line}"),
        ));
        None
    }

    /// Without a sound definition, only the syntax of its workloads can be checked.
    fn read_workloads(
        &mut self,
        definition: Option<&Arc<Definition>>,
        files: &[&SourceFile],
        cases: &mut Vec<Case>,
    ) {
        let mut seen = HashMap::new();
        for file in files {
            let shown = self.shown(&file.path);
            for (line, text) in lines(file) {
                if self.errors.len() >= limits::ERRORS {
                    return;
                }
                let document = Document::new(&shown, text, line);
                let case = match definition {
                    Some(definition) => read_case(&document, definition),
                    None => document.root(limits::RECORD_BYTES).and(None),
                };
                self.errors.extend(document.take_errors());
                let Some(case) = case else { continue };
                if let Some((first_file, first_line)) = seen.insert(case.uuid.clone(), (&file.path, line)) {
                    let cause =
                        format!("the id `{}` is also at {}:{first_line}", case.id(), self.shown(first_file));
                    let error =
                        Error::in_file(&shown, cause, "give each workload of a definition its own `uuid`");
                    self.errors.push(Error { line, field: "uuid".into(), ..error });
                }
                cases.push(case);
            }
        }
    }
}

/// The lines that are not blank, numbered from 1. Files joined with `cat` may have a byte-order mark on any line.
fn lines(file: &SourceFile) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(file.text.lines().map(|line| line.trim_start_matches('\u{feff}')))
        .filter(|(_, line)| !line.trim().is_empty())
}

/// The smallest of a few sizes at which the definition's constraints hold.
fn example_workload(definition: &Arc<Definition>) -> String {
    let scalars = definition.scalar_inputs();
    let inputs: Map<String, Value> = scalars
        .map(|(name, dtype)| (name.into(), json!({"type": "scalar", "value": u8::from(dtype.is_float())})))
        .collect();
    let with_size = |size: usize| {
        let sizes =
            definition.open_axes().map(|axis| (axis.into(), json!(if axis == "N" { 1 } else { size })));
        json!({"uuid": "first", "axes": sizes.collect::<Map<_, _>>(), "inputs": inputs}).to_string()
    };
    let is_valid = |line: &String| read_case(&Document::new("", line, 1), definition).is_some();
    [16, 64, 256].into_iter().map(with_size).find(is_valid).unwrap_or_else(|| with_size(16))
}
