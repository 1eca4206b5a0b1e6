//! Turns users' names into Rust identifiers.

use std::collections::HashSet;

use proc_macro2::Ident;

/// The identifiers of one scope.
#[derive(Default)]
pub struct Names(HashSet<String>);

impl Names {
    /// An identifier that reads like `name`, and that this scope has not used.
    pub fn unique(&mut self, name: &str) -> Ident {
        let plain = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        // A leading digit or a keyword needs a prefix. `gen` is reserved, although syn accepts it.
        let is_usable = plain != "gen" && syn::parse_str::<Ident>(&plain).is_ok();
        let base = if is_usable { plain } else { format!("_{plain}") };
        let mut candidates = std::iter::once(base.clone()).chain((2..).map(|n| format!("{base}_{n}")));
        let unused =
            candidates.find(|candidate| self.0.insert(candidate.clone())).expect("numbers do not run out");
        Ident::new(&unused, proc_macro2::Span::call_site())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_gives_a_distinct_identifier() {
        let mut names = Names::default();
        let given = ["plain", "56x56", "fn", "gen", "a-b", "a b", "é", "\"); evil(\""];
        let identifiers = given.map(|name| names.unique(name).to_string());
        assert_eq!(identifiers, ["plain", "_56x56", "_fn", "_gen", "a_b", "a_b_2", "__", "____evil__"]);
    }
}
