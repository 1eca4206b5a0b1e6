//! Conditions on rows, such as `backend == 'ncnn' and stride == 2`. They are parsed, never executed.

use std::cmp::Ordering;
use std::mem::discriminant;
use std::str::FromStr;

use super::{Cell, Columns, ResultTable, Row, TableError};

/// The deepest nesting of parentheses and `not`.
const MAX_DEPTH: usize = 64;

type Accepts = fn(Ordering) -> bool;

/// Longer symbols come first, so that `<=` is not read as `<`.
const COMPARISONS: [(&str, Accepts); 6] = [
    ("==", Ordering::is_eq),
    ("!=", Ordering::is_ne),
    ("<=", Ordering::is_le),
    (">=", Ordering::is_ge),
    ("<", Ordering::is_lt),
    (">", Ordering::is_gt),
];

/// A condition built from column names, quoted strings, numbers, `True`, `False`, comparisons,
/// `not`, `and`, `or` (binding in that order) and parentheses. A blank cell or a mismatched type
/// satisfies only `!=`. Make one with [`str::parse`].
#[derive(Clone, Debug)]
pub struct Expression {
    root: Node,
    columns: Vec<String>,
}

#[derive(Clone, Debug)]
enum Node {
    Any(Vec<Node>),
    All(Vec<Node>),
    Not(Box<Node>),
    Compare(Operand, (&'static str, Accepts), Operand),
}

#[derive(Clone, Debug)]
enum Operand {
    Column(String),
    Literal(Cell<'static>),
}

impl Expression {
    /// Whether `row` satisfies the condition.
    pub fn matches(&self, row: &Row) -> bool {
        self.root.holds(row)
    }

    pub(crate) fn retain(&self, columns: &Columns, table: &mut ResultTable) {
        table.retain_entries(|entry| self.matches(&Row::new(columns, entry)));
    }

    pub(super) fn mentions(&self, column: &str) -> bool {
        self.columns.iter().any(|name| name == column)
    }

    pub(super) fn check(&self, columns: &Columns) -> Result<(), TableError> {
        self.columns.iter().try_for_each(|name| columns.find(name).map(drop))
    }
}

impl Node {
    fn holds(&self, row: &Row) -> bool {
        match self {
            Self::Any(nodes) => nodes.iter().any(|node| node.holds(row)),
            Self::All(nodes) => nodes.iter().all(|node| node.holds(row)),
            Self::Not(node) => !node.holds(row),
            Self::Compare(left, (symbol, accepts), right) => {
                let [left, right] = [left, right].map(|operand| match operand {
                    Operand::Column(name) => row.get(name),
                    Operand::Literal(cell) => cell.clone(),
                });
                if discriminant(&left) != discriminant(&right) || matches!(left, Cell::Blank | Cell::Failed) {
                    return *symbol == "!=";
                }
                accepts(left.cmp(&right))
            }
        }
    }
}

impl FromStr for Expression {
    type Err = TableError;

    fn from_str(text: &str) -> Result<Self, TableError> {
        let mut parser = Parser { text, rest: text.trim_start(), columns: Vec::new() };
        let root = parser.any(0)?;
        if !parser.rest.is_empty() {
            return Err(parser.expected("a comparison such as `==`, `and`, `or` or the end"));
        }
        Ok(Self { root, columns: parser.columns })
    }
}

struct Parser<'a> {
    text: &'a str,
    /// What is left to read. It never starts with white space.
    rest: &'a str,
    columns: Vec<String>,
}

impl<'a> Parser<'a> {
    fn any(&mut self, depth: usize) -> Result<Node, TableError> {
        self.joined("or", |parser| parser.joined("and", |parser| parser.term(depth)).map(Node::All))
            .map(Node::Any)
    }

    fn joined(
        &mut self,
        keyword: &str,
        item: impl Fn(&mut Self) -> Result<Node, TableError>,
    ) -> Result<Vec<Node>, TableError> {
        let mut nodes = vec![item(self)?];
        while self.word() == keyword && self.take(keyword) {
            nodes.push(item(self)?);
        }
        Ok(nodes)
    }

    fn term(&mut self, depth: usize) -> Result<Node, TableError> {
        if depth > MAX_DEPTH {
            return Err(self.expected(&format!("at most {MAX_DEPTH} levels of nesting")));
        }
        if self.word() == "not" && self.take("not") {
            return Ok(Node::Not(Box::new(self.term(depth + 1)?)));
        }
        if self.take("(") {
            let inner = self.any(depth + 1)?;
            return if self.take(")") { Ok(inner) } else { Err(self.expected("`)`")) };
        }
        let left = self.operand()?;
        Ok(match COMPARISONS.into_iter().find(|(symbol, _)| self.take(symbol)) {
            Some(comparison) => Node::Compare(left, comparison, self.operand()?),
            None => Node::Compare(left, COMPARISONS[0], Operand::Literal(Cell::Bool(true))),
        })
    }

    fn operand(&mut self) -> Result<Operand, TableError> {
        if let Some(quote) = self.rest.chars().next().filter(|first| matches!(first, '\'' | '"')) {
            let (text, rest) =
                self.rest[1..].split_once(quote).ok_or_else(|| self.expected("this string to be closed"))?;
            self.rest = rest.trim_start();
            return Ok(Operand::Literal(Cell::Text(text.to_owned().into())));
        }
        let word = self.word();
        let operand = match word {
            "" | "and" | "or" | "not" => {
                return Err(self.expected("a column, a quoted string, a number, `True` or `False`"));
            }
            "True" | "False" => Operand::Literal(Cell::Bool(word == "True")),
            _ if word.starts_with(|first: char| first.is_alphabetic() || first == '_') => {
                self.columns.push(word.to_owned());
                Operand::Column(word.to_owned())
            }
            _ => match Cell::from(word.parse::<f64>().ok()) {
                Cell::Blank => return Err(self.expected("a finite number")),
                number => Operand::Literal(number),
            },
        };
        self.take(word);
        Ok(operand)
    }

    /// The name or number that comes next, without consuming it.
    fn word(&self) -> &'a str {
        let after = self.rest.trim_start_matches(|c: char| c.is_alphanumeric() || "_.+-".contains(c));
        &self.rest[..self.rest.len() - after.len()]
    }

    fn take(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn expected(&self, what: &str) -> TableError {
        let read = &self.text[..self.text.len() - self.rest.len()];
        TableError::Syntax { position: read.chars().count() + 1, problem: format!("expected {what}") }
    }
}
