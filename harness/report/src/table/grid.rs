//! Text in aligned columns.

use std::borrow::Cow;
use std::fmt;

/// A header and rows of left-aligned cells, joined by bars.
pub struct Grid {
    widths: Vec<usize>,
    lines: Vec<Line>,
}

enum Line {
    Rule,
    Cells { cells: Vec<String>, starred: bool },
}

impl Grid {
    /// A grid that has only its header and the rule below it.
    pub fn new(header: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut grid = Self { widths: Vec::new(), lines: Vec::new() };
        grid.row(header);
        grid.rule();
        grid
    }

    /// Appends a row.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<String>>) {
        let mut cells: Vec<String> = cells.into_iter().map(Into::into).collect();
        self.widths.resize(self.widths.len().max(cells.len()), 0);
        for (cell, width) in cells.iter_mut().zip(&mut self.widths) {
            if let Cow::Owned(escaped) = printable(cell) {
                *cell = escaped;
            }
            *width = cell.chars().count().max(*width);
        }
        self.lines.push(Line::Cells { cells, starred: false });
    }

    /// Appends a horizontal rule.
    pub fn rule(&mut self) {
        self.lines.push(Line::Rule);
    }

    /// Marks the last row as the best of its group.
    pub fn star(&mut self) {
        if let Some(Line::Cells { starred, .. }) = self.lines.last_mut() {
            *starred = true;
        }
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rule = self.widths.iter().map(|&width| "-".repeat(width)).collect::<Vec<_>>().join("-+-");
        let spaces = " ".repeat(rule.len());
        let mut text = String::new();
        for line in &self.lines {
            text.clear();
            match line {
                Line::Rule => text.push_str(&rule),
                Line::Cells { cells, starred } => {
                    for (cell, width) in cells.iter().zip(&self.widths) {
                        text.extend([cell, &spaces[cell.chars().count()..*width], " | "]);
                    }
                    text.truncate(text.len().saturating_sub(" | ".len()));
                    text.push_str(if *starred { "  *" } else { "" });
                }
            }
            writeln!(f, "{}", text.trim_end())?;
        }
        Ok(())
    }
}

/// Spells out the characters that would drive a terminal or that XML forbids.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_to_print = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    if !text.contains(unsafe_to_print) {
        return text.into();
    }
    text.chars().map(|c| if unsafe_to_print(c) { c.escape_default().to_string() } else { c.into() }).collect()
}
