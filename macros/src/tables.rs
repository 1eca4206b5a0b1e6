//! Suites as static data.

use lanebench_catalog::{SourceFile, Suite};
use proc_macro2::TokenStream;
use quote::quote;
use syn::Expr;

use crate::test_items::by_definition;

/// Groups are rows of a table, not functions: thousands of them compile in a moment.
pub fn bench_main(registry: &Expr, suite: &Suite) -> TokenStream {
    let definitions = by_definition(suite).map(|cases| {
        let (path, text) = (&cases[0].definition.path, &cases[0].definition.text);
        let groups = cases.iter().map(|case| &case.workload_text);
        quote!((#path, #text, &[#(#groups),*]))
    });
    let confirmations = suite.cases.first().map(|case| case.confirmations.to_string()).unwrap_or_default();
    quote! {
        fn main() -> ::std::process::ExitCode {
            ::lanebench::__private::bench(&#registry, &[#(#definitions),*], #confirmations)
        }
    }
}

pub fn files(files: &[SourceFile]) -> TokenStream {
    let files = files.iter().map(|SourceFile { path, text }| quote!((#path, #text)));
    quote!(&[#(#files),*])
}
