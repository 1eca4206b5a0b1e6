//! The flat table as CSV that a spreadsheet opens safely.

use std::io;

use csv::{ReaderBuilder, StringRecord, Writer};
use serde_json::Value;

use super::{Cell, Columns, Record, ResultTable};

const TEXT_COLUMNS: [&str; 3] = ["platform", "backend", "label"];

pub(super) fn write(table: &ResultTable, out: &mut dyn io::Write) -> io::Result<()> {
    let columns = Columns::of(table.records());
    let mut writer = Writer::from_writer(out);
    writer.write_record(columns.0.iter().map(|column| guard(&column.name, false)))?;
    for record in table.records() {
        writer.write_record(columns.0.iter().map(|column| match column.cell(record) {
            Cell::Text(text) => guard(&text, record.get(&column.name).is_some_and(Value::is_string)),
            other => other.to_string(),
        }))?;
    }
    writer.flush()
}

pub(super) fn read(text: &str) -> Result<ResultTable, Box<dyn std::error::Error>> {
    let rows =
        ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes()).into_records();
    let mut rows =
        rows.filter(|row| !row.as_ref().is_ok_and(|row| row.iter().all(|cell| cell.trim().is_empty())));
    let header = rows.next().transpose()?.unwrap_or_default();
    let names: Vec<&str> = header.iter().map(|name| unguard(name.trim())).collect();
    for required in TEXT_COLUMNS.into_iter().chain(["mean_ms"]) {
        if !names.contains(&required) {
            return Err(format!(
                "the first row has no column `{required}`; it must name platform, backend, label and mean_ms, \
                 separated by commas"
            )
            .into());
        }
    }
    if let Some(at) = (0..names.len()).find(|&at| !names[at].is_empty() && names[..at].contains(&names[at])) {
        return Err(format!("the first row names the column `{}` twice", names[at]).into());
    }
    let mut records = Vec::new();
    for row in rows {
        let row = row?;
        // The reader's own line count runs one short after CRLF.
        let line = || {
            let (before, after) =
                text.split_at(row.position().map_or(0, |position| position.byte() as usize));
            let gap = after.len() - after.trim_start_matches(['\r', '\n']).len();
            text[..before.len() + gap].matches('\n').count() + 1
        };
        records.push(read_record(&names, &row).map_err(|cause| format!("line {}: {cause}", line()))?);
    }
    Ok(ResultTable::new(records, ""))
}

fn read_record(names: &[&str], row: &StringRecord) -> Result<Record, String> {
    if row.len() != names.len() {
        return Err(format!("{} cells, but the first row names {} columns", row.len(), names.len()));
    }
    let mut record = Record { success: true, ..Record::default() };
    for (&name, cell) in names.iter().zip(row) {
        let number = || match cell.trim() {
            "" => Ok(None),
            digits => match digits.parse::<f64>() {
                Ok(number) => Ok(number.is_finite().then_some(number)),
                Err(_) => Err(format!("`{name}` is `{cell}`; write a number such as 1.25")),
            },
        };
        match name {
            "platform" => record.platform = unguard(cell).into(),
            "backend" => record.backend = unguard(cell).into(),
            "label" => record.label = unguard(cell).into(),
            "mean_ms" if cell.trim().eq_ignore_ascii_case("FAILED") => record.success = false,
            "mean_ms" => record.mean_ms = number()?,
            "std_ms" => record.std_ms = number()?,
            "min_ms" => record.min_ms = number()?,
            "throughput" => record.throughput = number()?,
            _ if cell.is_empty() => {}
            _ => {
                record.data_kwargs.insert(name.into(), typed(cell).unwrap_or_else(|| unguard(cell).into()));
            }
        }
    }
    Ok(record)
}

/// The value of a cell that is not text: a boolean in any case, a number, a list or an object.
fn typed(cell: &str) -> Option<Value> {
    let boolean =
        [true, false].into_iter().find(|value| cell.trim().eq_ignore_ascii_case(&value.to_string()));
    let json =
        || serde_json::from_str(cell).ok().filter(|value: &Value| !value.is_string() && !value.is_null());
    boolean.map(Value::Bool).or_else(json)
}

/// Whether text, after any apostrophes, would run as a formula or (if `untyped`) load as another type.
fn is_misread(text: &str, untyped: bool) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(['\t', '\r'])
        || text.trim_start().starts_with(['=', '+', '-', '@'])
        || untyped && typed(text).is_some()
}

/// A leading apostrophe is the spreadsheets' sign for "this is text".
fn guard(text: &str, untyped: bool) -> String {
    if is_misread(text, untyped || text.starts_with('\'')) { format!("'{text}") } else { text.into() }
}

fn unguard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| is_misread(text, true)).unwrap_or(cell)
}
