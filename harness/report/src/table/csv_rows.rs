//! Splits CSV into cells, in the forms that spreadsheets save.

use std::collections::HashSet;

use csv::{ReaderBuilder, StringRecord};

use super::csv::unguard;
use super::numbers::{Locale, may_be_local};

const DELIMITERS: [u8; 3] = *b",;\t";
/// The header is looked for in this many rows that are not blank.
const MOST_TITLE_ROWS: usize = 10;

/// CSV text split into cells. Commas, semicolons or tabs may separate them. Blank rows, and a title
/// above the header, are passed over.
pub struct CsvRows {
    /// The names in the header, trimmed.
    pub header: Vec<String>,
    /// Every later row with its line number. Each has as many cells as the header.
    pub rows: Vec<(usize, StringRecord)>,
}

impl CsvRows {
    /// Fails unless a header names each `required` column, in any case.
    ///
    /// Outside the `text_columns`, numbers such as `20,736` or `0,5` are made plain. One whose meaning
    /// the rest of the file does not settle is an error.
    pub fn parse(text: &str, required: &[&str], text_columns: &[&str]) -> Result<Self, String> {
        let (Self { header, mut rows }, delimiter) = Self::parse_delimited(text, required)?;
        if !rows.iter().any(|(_, row)| row.iter().any(|cell| may_be_local(cell, delimiter))) {
            return Ok(Self { header, rows });
        }
        let is_text = Vec::from_iter(header.iter().map(|name| text_columns.contains(&&*name.to_lowercase())));
        let cells = rows.iter().flat_map(|(_, row)| row.iter().zip(&is_text));
        let locale = Locale::of(cells.filter(|(_, is_text)| !**is_text).map(|(cell, _)| cell), delimiter);
        for (line, row) in &mut rows {
            let mut plain_row = StringRecord::new();
            for ((cell, name), &is_text) in row.iter().zip(&header).zip(&is_text) {
                let plain = if is_text { Ok(None) } else { locale.plain(cell) };
                let plain = plain.map_err(|problem| format!("line {line}: `{name}` {problem}"))?;
                plain_row.push_field(plain.as_deref().unwrap_or(cell));
            }
            *row = plain_row;
        }
        Ok(Self { header, rows })
    }

    fn parse_delimited(text: &str, required: &[&str]) -> Result<(Self, u8), String> {
        let (delimiter, titles) = find_header(text, required)?;
        let mut rows = split(text, delimiter).skip(titles);
        let (line, header) = rows.next().unwrap_or_default();
        let header = Vec::from_iter(header.iter().map(|name| unguard(name).to_owned()));
        let mut seen = HashSet::new();
        if let Some(name) = header.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
            return Err(format!("line {line}: the column `{name}` is named twice"));
        }
        let rows = Vec::from_iter(rows);
        if let Some((line, row)) = rows.iter().find(|(_, row)| row.len() != header.len()) {
            return Err(format!(
                "line {line}: {} cells, but the header names {} columns",
                row.len(),
                header.len()
            ));
        }
        Ok((Self { header, rows }, delimiter))
    }
}

/// The delimiter, and the number of title rows above the header.
fn find_header(text: &str, required: &[&str]) -> Result<(u8, usize), String> {
    let filled = |row: &StringRecord| row.iter().filter(|cell| !cell.trim().is_empty()).count();
    let mut nearest_miss = (1, required.to_vec());
    for delimiter in DELIMITERS {
        let mut widest_title = 0;
        for (titles, (line, row)) in split(text, delimiter).take(MOST_TITLE_ROWS).enumerate() {
            let is_named = |wanted: &str| row.iter().any(|name| unguard(name).eq_ignore_ascii_case(wanted));
            let absent = Vec::from_iter(required.iter().copied().filter(|wanted| !is_named(wanted)));
            // A row above that is as wide as the header is data, and no title.
            if absent.is_empty() && widest_title < filled(&row) {
                return Ok((delimiter, titles));
            }
            if (1..nearest_miss.1.len()).contains(&absent.len()) {
                nearest_miss = (line, absent);
            }
            widest_title = widest_title.max(filled(&row));
        }
    }
    let (line, absent) = nearest_miss;
    Err(format!(
        "line {line}: no column is `{}`; a header must name the columns, separated by commas, semicolons or tabs",
        absent.first().unwrap_or(&"")
    ))
}

/// The rows that are not blank, each with its line number.
fn split(text: &str, delimiter: u8) -> impl Iterator<Item = (usize, StringRecord)> {
    let reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut line = 1;
    let mut counted = 0;
    let numbered = reader.into_records().map(move |row| {
        let row = row.expect("text in memory is UTF-8, and its rows may have any length");
        // The reader's own position is before any line ends that it skipped.
        let rest = &text[row.position().map_or(counted, |position| position.byte() as usize)..];
        let start = text.len() - rest.trim_start_matches(['\r', '\n']).len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        (line, row)
    });
    numbered.filter(|(_, row)| row.iter().any(|cell| !cell.trim().is_empty()))
}
