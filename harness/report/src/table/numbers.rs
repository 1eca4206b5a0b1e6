//! Numbers as a spreadsheet's locale writes them: `20,736`, `20 736` or `0,5`.

/// Marks that group digits in any locale.
const GROUP_MARKS: [char; 4] = [' ', '\u{a0}', '\u{202f}', '\''];

/// What the cells of one file show about its decimal mark.
#[derive(Clone, Copy, Default)]
pub(super) struct Locale {
    has_decimal_point: bool,
    has_decimal_comma: bool,
}

impl Locale {
    /// Where commas separate the cells, a point is a decimal mark and a comma never is.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>, delimiter: u8) -> Self {
        let mut locale = Self::default();
        for cell in cells.filter(|cell| cell.contains(['.', ','])) {
            match (read(cell, '.'), read(cell, ',')) {
                (Some(_), None) => locale.has_decimal_point = true,
                (Some(_), Some(_)) if delimiter == b',' && cell.contains('.') => {
                    locale.has_decimal_point = true
                }
                (None, Some(_)) if delimiter != b',' => locale.has_decimal_comma = true,
                _ => {}
            }
        }
        locale
    }

    /// `cell` as a plain number, if it is a number. Fails if it could be either of two.
    pub fn plain(self, cell: &str) -> Result<Option<String>, String> {
        match (self.has_decimal_point, self.has_decimal_comma) {
            (true, false) => Ok(read(cell, '.')),
            (false, true) => Ok(read(cell, ',')),
            _ => match (read(cell, '.'), read(cell, ',')) {
                (Some(one), Some(other)) if one != other => Err(format!(
                    "is `{cell}`, which could mean {one} or {other}; save the file with commas between cells, and without grouped digits"
                )),
                (with_point, _) => Ok(with_point),
            },
        }
    }
}

/// Whether `cell` may be a number that is not plain already. Most files have none.
pub(super) fn may_be_local(cell: &str, delimiter: u8) -> bool {
    cell.trim_start_matches([' ', '-']).starts_with(|first: char| first.is_ascii_digit())
        && (delimiter != b',' || cell.contains(',') || cell.contains(GROUP_MARKS))
}

/// Whether some locale would read `text` as a number.
pub(super) fn is_number(text: &str) -> bool {
    may_be_local(text, b';') && read(text, '.').or_else(|| read(text, ',')).is_some()
}

/// `cell` without its group marks and with a decimal point, if it is a number whose decimal mark is `decimal`.
fn read(cell: &str, decimal: char) -> Option<String> {
    let cell = cell.trim();
    let (sign, unsigned) = cell.split_at(usize::from(cell.starts_with('-')));
    let (whole, fraction) =
        unsigned.split_once(decimal).map_or((unsigned, None), |(whole, rest)| (whole, Some(rest)));
    let groups =
        Vec::from_iter(whole.split(|mark| GROUP_MARKS.contains(&mark) || mark == '.' || mark == ','));
    let (first, others) = groups.split_first()?;
    let in_threes =
        first.len() <= 3 && !first.starts_with('0') && others.iter().all(|group| group.len() == 3);
    let are_digits =
        groups.iter().all(|group| !group.is_empty() && group.bytes().all(|byte| byte.is_ascii_digit()));
    if !are_digits || !(others.is_empty() || in_threes) {
        return None;
    }
    let plain = format!(
        "{sign}{}{}",
        groups.concat(),
        fraction.map(|digits| format!(".{digits}")).unwrap_or_default()
    );
    plain.parse::<f64>().is_ok().then_some(plain)
}
