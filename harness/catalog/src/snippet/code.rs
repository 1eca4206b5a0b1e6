//! Python source, without its comments, docstrings and spacing.

use serde::Serialize;

/// A snippet as statements of tokens.
#[derive(Debug, PartialEq, Serialize)]
pub struct Code(pub Vec<Statement>);

/// One logical line.
#[derive(Debug, PartialEq, Serialize)]
pub struct Statement {
    /// How many blocks enclose it.
    depth: usize,
    /// Words, numbers, whole strings, and single characters of punctuation.
    pub tokens: Vec<String>,
}

impl Code {
    /// Any text can be read. Python alone decides whether it is valid.
    pub fn read(source: &str) -> Self {
        let source = source.replace("\r\n", "\n").replace('\r', "\n");
        let (mut rest, mut statements) = (source.as_str(), Vec::new());
        let mut open_blocks = Vec::new();
        while !rest.is_empty() {
            let indent = rest.len() - rest.trim_start_matches([' ', '\t']).len();
            let mut tokens = take_line(&mut rest);
            if tokens.iter().all(|token| token.starts_with(['"', '\''])) {
                continue;
            }
            open_blocks.retain(|&outer| outer < indent);
            let depth = open_blocks.len();
            open_blocks.push(indent);

            let body = header_length(&tokens).map(|length| tokens.split_off(length)).unwrap_or_default();
            statements.push(Statement { depth, tokens });
            statements.extend((!body.is_empty()).then_some(Statement { depth: depth + 1, tokens: body }));
        }
        Self(statements)
    }

    /// Whether it computes nothing: it only imports, and defines functions that raise or pass.
    pub fn is_stub(&self) -> bool {
        self.0.iter().all(|statement| {
            let words = Vec::from_iter(statement.tokens.iter().map(String::as_str));
            match words[..] {
                _ if words.contains(&";") => false,
                // An import could itself supply `run`.
                ["import" | "from", ..] => !words.contains(&"run") && !words.contains(&"*"),
                ["def" | "raise", ..] | ["pass"] | [".", ".", "."] => true,
                _ => false,
            }
        })
    }

    /// Whether `name` occurs beyond the one place that declares it as an argument.
    pub fn reads(&self, name: &str) -> bool {
        self.0.iter().flat_map(|statement| &statement.tokens).filter(|token| *token == name).count() > 1
    }
}

/// Removes one logical line from `rest`, and returns its tokens.
fn take_line(rest: &mut &str) -> Vec<String> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut tokens, mut open_brackets) = (Vec::new(), 0);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '#' => rest.find('\n').unwrap_or(rest.len()),
            '"' | '\'' => string_length(rest),
            '\\' if rest.starts_with("\\\n") => 2,
            _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        *rest = after;
        open_brackets += bracket_step(token);
        match first {
            '\n' if open_brackets <= 0 => break,
            '\n' | ' ' | '\t' | '#' | '\\' => {}
            _ => tokens.push(token.to_owned()),
        }
    }
    tokens
}

/// The length of the string literal that starts `text`, with its quotes.
fn string_length(text: &str) -> usize {
    let quote = ["\"\"\"", "'''"].into_iter().find(|triple| text.starts_with(triple)).unwrap_or(&text[..1]);
    let mut at = quote.len();
    while at < text.len() && !text.as_bytes()[at..].starts_with(quote.as_bytes()) {
        at += if text.as_bytes()[at] == b'\\' { 2 } else { 1 };
    }
    text.len().min(at + quote.len())
}

/// If `tokens` define a function, how many of them come before its body.
fn header_length(tokens: &[String]) -> Option<usize> {
    let mut open_brackets = 0;
    let colon = tokens.iter().position(|token| {
        open_brackets += bracket_step(token);
        open_brackets == 0 && token == ":"
    });
    colon.filter(|_| tokens[0] == "def").map(|colon| colon + 1)
}

fn bracket_step(token: &str) -> i32 {
    match token {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_spacing_do_not_count() {
        let plain = Code::read("def run(a, b):\n    return f(a, b)\n");
        for same in [
            "def run(a,b): return f(a,b)",
            "# It's a sum.\r\ndef run(a, b):\r\n\r\n\t'''One \"\n# two'''\n\treturn f(a,  # first\n b)",
            "def run(a, b):\n  return \\\nf(a, b)",
        ] {
            assert_eq!(Code::read(same), plain, "{same}");
        }
    }

    #[test]
    fn blocks_and_strings_do_count() {
        for [one, other] in [
            ["if a:\n  b()\n  c()", "if a:\n  b()\nc()"],
            ["f('a b')", "f('ab')"],
            ["f('\\'#', 1)", "f('\\'#', 2)"],
            ["a = 1 # one\ra = 2", "a = 1"],
        ] {
            assert_ne!(Code::read(one), Code::read(other), "{one}");
        }
    }

    #[test]
    fn a_stub_only_raises_or_passes() {
        for stub in
            ["", "def run(x: int): ...", "import torch\ndef run(*a, **k):\n  'No.'\n  raise Error('é')"]
        {
            assert!(Code::read(stub).is_stub(), "{stub}");
        }
        for code in [
            "def run(x): pass; return x",
            "def run(x):\n  if x is None:\n    raise Error\n  return x",
            "def run(x): pass\nrun = abs",
            "from mine import run",
        ] {
            assert!(!Code::read(code).is_stub(), "{code}");
        }
    }
}
