//! Parses and evaluates shape constraints such as `H_out == (H + 2*pad - K) // S + 1`.

use std::cmp::Ordering;

use crate::limits;

/// Why a constraint could not be parsed.
#[derive(Debug, PartialEq)]
pub(crate) enum ParseError {
    /// Python that needs more than sizes, such as `indptr[-1].item()`.
    NotEvaluable,
    Malformed(String),
}

/// Why an expression has no value.
#[derive(Debug, PartialEq)]
pub(crate) enum EvalError {
    UnknownName(String),
    DivisionByZero,
    Overflow,
}

/// `left <relation> right`.
#[derive(Clone, Debug)]
pub(crate) struct Constraint {
    pub left: Expression,
    relation: &'static str,
    pub right: Expression,
}

impl Constraint {
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        if text.len() > limits::EXPRESSION_LENGTH {
            let cause = format!("it is longer than the limit of {} characters", limits::EXPRESSION_LENGTH);
            return Err(ParseError::Malformed(cause));
        }
        let words = text.split(|c: char| !is_name_char(c));
        let has_keyword =
            words.into_iter().any(|word| ["and", "or", "not", "if", "in", "is"].contains(&word));
        if has_keyword || text.contains(['[', '.', '&', '|']) || text.contains("**") {
            return Err(ParseError::NotEvaluable);
        }
        let mut parser = Parser { text, rest: text, steps: Vec::new() };
        let left = parser.expression()?;
        let relation =
            parser.take_any(&["==", "!=", "<=", ">=", "<", ">"]).ok_or_else(|| parser.expected("`==`"))?;
        let right = parser.expression()?;
        match parser.rest.trim() {
            "" => Ok(Self { left, relation, right }),
            _ => Err(parser.expected("an operator")),
        }
    }

    /// The name that this constraint gives a value to, if nothing else has.
    pub fn target(&self) -> Option<&str> {
        match (self.relation, self.left.0.as_slice()) {
            ("==", [Step::Name(name)]) => Some(name),
            _ => None,
        }
    }

    pub fn holds(&self, order: Ordering) -> bool {
        match self.relation {
            "==" => order.is_eq(),
            "!=" => order.is_ne(),
            "<=" => order.is_le(),
            ">=" => order.is_ge(),
            "<" => order.is_lt(),
            _ => order.is_gt(),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.left.names().chain(self.right.names())
    }
}

/// An expression in postfix order, so that evaluating it needs no recursion.
#[derive(Clone, Debug)]
pub(crate) struct Expression(Vec<Step>);

#[derive(Clone, Debug)]
enum Step {
    Number(i128),
    Name(String),
    Apply(&'static str),
}

impl Expression {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|step| match step {
            Step::Name(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// As in the trace format, `/` is real division and only the final result is truncated.
    pub fn evaluate(&self, lookup: impl Fn(&str) -> Option<i64>) -> Result<i64, EvalError> {
        let mut stack: Vec<Ratio> = Vec::new();
        for step in &self.0 {
            let value = match step {
                Step::Number(number) => Ratio(*number, 1),
                Step::Name(name) => {
                    Ratio(lookup(name).ok_or_else(|| EvalError::UnknownName(name.clone()))?.into(), 1)
                }
                Step::Apply(operator) => {
                    let (right, left) = stack.pop().zip(stack.pop()).expect("the parser emits both operands");
                    if right.0 == 0 && ["/", "//", "%"].contains(operator) {
                        return Err(EvalError::DivisionByZero);
                    }
                    left.apply(operator, right).ok_or(EvalError::Overflow)?
                }
            };
            stack.push(value);
        }
        let Ratio(numerator, denominator) = stack[0];
        (numerator / denominator).try_into().map_err(|_| EvalError::Overflow)
    }
}

/// A numerator over a positive denominator.
#[derive(Clone, Copy)]
struct Ratio(i128, i128);

impl Ratio {
    fn apply(self, operator: &str, other: Self) -> Option<Self> {
        let (left, right) = (self.0.checked_mul(other.1)?, other.0.checked_mul(self.1)?);
        let common = self.1.checked_mul(other.1)?;
        let quotient = || Some(Self(left.checked_mul(right.signum())?, right.checked_abs()?));
        let floor = || quotient().map(|Self(numerator, denominator)| numerator.div_euclid(denominator));
        Some(match operator {
            "+" => Self(left.checked_add(right)?, common),
            "-" => Self(left.checked_sub(right)?, common),
            "*" => Self(self.0.checked_mul(other.0)?, common),
            "/" => quotient()?,
            "//" => Self(floor()?, 1),
            "%" => Self(left.checked_sub(floor()?.checked_mul(right)?)?, common),
            "min" => Self(left.min(right), common),
            _ => Self(left.max(right), common),
        })
    }
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    steps: Vec<Step>,
}

impl Parser<'_> {
    /// Binary operators, loosest first.
    const LEVELS: [&'static [&'static str]; 2] = [&["+", "-"], &["*", "//", "/", "%"]];

    fn expression(&mut self) -> Result<Expression, ParseError> {
        self.binary(0, 0)?;
        Ok(Expression(std::mem::take(&mut self.steps)))
    }

    fn binary(&mut self, level: usize, depth: usize) -> Result<(), ParseError> {
        let Some(operators) = Self::LEVELS.get(level) else { return self.operand(depth) };
        self.binary(level + 1, depth)?;
        while let Some(operator) = self.take_any(operators) {
            self.binary(level + 1, depth)?;
            self.steps.push(Step::Apply(operator));
        }
        Ok(())
    }

    fn operand(&mut self, depth: usize) -> Result<(), ParseError> {
        if depth > limits::EXPRESSION_DEPTH {
            return Err(ParseError::Malformed(format!("it nests deeper than {}", limits::EXPRESSION_DEPTH)));
        }
        if let Some(sign) = self.take_any(&["-", "+"]) {
            self.steps.push(Step::Number(0));
            self.operand(depth + 1)?;
            self.steps.push(Step::Apply(sign));
            return Ok(());
        }
        if self.take_any(&["("]).is_some() {
            return self.argument(depth, ")");
        }
        let (word, rest) =
            self.rest.split_at(self.rest.find(|c| !is_name_char(c)).unwrap_or(self.rest.len()));
        let step = match word.chars().next() {
            Some('0'..='9') => Step::Number(word.parse().map_err(|_| self.expected("a whole number"))?),
            Some(_) => Step::Name(word.into()),
            None => return Err(self.expected("a number, a name or `(`")),
        };
        self.rest = rest;
        let step = match step {
            Step::Name(name) if self.take_any(&["("]).is_some() => {
                let function =
                    ["min", "max"].into_iter().find(|f| *f == name).ok_or(ParseError::NotEvaluable)?;
                self.argument(depth, ",")?;
                self.argument(depth, ")")?;
                Step::Apply(function)
            }
            step => step,
        };
        self.steps.push(step);
        Ok(())
    }

    fn argument(&mut self, depth: usize, closer: &'static str) -> Result<(), ParseError> {
        self.binary(0, depth + 1)?;
        self.take_any(&[closer]).map(drop).ok_or_else(|| self.expected(&format!("`{closer}`")))
    }

    fn take_any(&mut self, tokens: &[&'static str]) -> Option<&'static str> {
        self.rest = self.rest.trim_start();
        let token = tokens.iter().find(|token| self.rest.starts_with(**token))?;
        self.rest = &self.rest[token.len()..];
        Some(token)
    }

    fn expected(&self, what: &str) -> ParseError {
        let position = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
        ParseError::Malformed(format!("expected {what} at character {position}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn value(expression: &str) -> Result<i64, EvalError> {
        Constraint::parse(&format!("x == {expression}"))
            .unwrap()
            .right
            .evaluate(|name| (name == "H").then_some(56))
    }

    #[test]
    fn follows_python_but_truncates_once() {
        let cases = [
            ("(H+2-2-1)/2+1", 28),
            ("1/2 + 1/2", 1),
            ("-7 // 2", -4),
            ("-7 / 2", -3),
            ("7 // -2", -4),
            ("-7 % 3", 2),
            ("2 + 3*4 - 1", 13),
            ("10 - 3 - 2", 5),
            ("min(H, 3) * max(1, -2)", 3),
        ];
        for (expression, expected) in cases {
            assert_eq!(value(expression), Ok(expected), "{expression}");
        }
    }

    #[test]
    fn names_what_has_no_value() {
        assert_eq!(value("H // (H - 56)"), Err(EvalError::DivisionByZero));
        assert_eq!(value("W + 1"), Err(EvalError::UnknownName("W".into())));
        assert_eq!(value("9223372036854775807 + 1"), Err(EvalError::Overflow));
        assert_eq!(value(&["9999999999"; 9].join("*")), Err(EvalError::Overflow));
    }

    #[test]
    fn tells_python_from_mistakes() {
        let error = |text: &str| Constraint::parse(text).unwrap_err();
        assert_eq!(error("total == indptr[-1].item()"), ParseError::NotEvaluable);
        assert_eq!(error("x = 1"), ParseError::Malformed("expected `==` at character 3".into()));
        assert_eq!(error("x == (1"), ParseError::Malformed("expected `)` at character 8".into()));
        let deep = format!("x == {}1{}", "(".repeat(900), ")".repeat(900));
        assert_eq!(error(&deep), ParseError::Malformed("it nests deeper than 64".into()));
    }

    /// An expression and its value, computed without the parser.
    fn expression() -> impl Strategy<Value = (String, i64)> {
        (0..50i64).prop_map(|n| (n.to_string(), n)).prop_recursive(3, 8, 2, |inner| {
            (inner.clone(), 0..4, inner).prop_map(|((a, x), operator, (b, y))| match operator {
                0 => (format!("({a} + {b})"), x + y),
                1 => (format!("({a}-{b})"), x - y),
                2 if y > 0 => (format!("({a} // {b})"), x.div_euclid(y)),
                _ => (format!("({a}*{b})"), x * y),
            })
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn evaluates_random_expressions((text, expected) in expression()) {
            prop_assert_eq!(value(&text), Ok(expected));
        }

        #[test]
        fn any_text_gives_a_value_or_an_error(text in "x==([-+*/%(),é H0-9]|min\\(|//){0,12}") {
            if let Ok(constraint) = Constraint::parse(&text) {
                let _ = constraint.right.evaluate(|_| Some(i64::MIN));
                prop_assert_eq!(constraint.target(), Some("x"));
            }
        }
    }
}
