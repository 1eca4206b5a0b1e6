//! Expands a suite into tests and Criterion groups.
//!
//! Each macro reads the suite that `lanebench_catalog::build()` validated in the package's build script.
//! Its output reaches the harness through `lanebench::__private`.

mod names;
mod tables;
mod test_items;

use std::path::PathBuf;

use lanebench_catalog::{BUILT_SUITE_VARIABLE, Suite};
use proc_macro::TokenStream;
use syn::Expr;
use syn::parse::Nothing;

/// One `#[test]` per workload, named `<definition>::<uuid>`. The argument gives the `Registry`.
#[proc_macro]
pub fn suite_tests(input: TokenStream) -> TokenStream {
    expand(|| test_items::expand(&syn::parse::<Expr>(input)?, &built_suite()?))
}

/// The `main` of a bench target with `harness = false`: one Criterion group per workload.
/// The argument gives the `Registry`.
#[proc_macro]
pub fn suite_benches(input: TokenStream) -> TokenStream {
    expand(|| Ok(tables::bench_main(&syn::parse::<Expr>(input)?, &built_suite()?)))
}

/// The package's own definition and workload files, as `&[(path, text)]`.
#[proc_macro]
pub fn suite_files(input: TokenStream) -> TokenStream {
    expand(|| {
        syn::parse::<Nothing>(input)?;
        built_suite_root()?;
        let package = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
        Ok(tables::files(&lanebench_catalog::read_files(&package).map_err(error)?))
    })
}

fn expand(expansion: impl FnOnce() -> syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    expansion().unwrap_or_else(syn::Error::into_compile_error).into()
}

fn error(message: impl std::fmt::Display) -> syn::Error {
    syn::Error::new(proc_macro2::Span::call_site(), message)
}

fn built_suite_root() -> syn::Result<PathBuf> {
    std::env::var_os(BUILT_SUITE_VARIABLE).map(PathBuf::from).ok_or_else(|| {
        error(
            "this package needs a build.rs whose `main` calls `lanebench_catalog::build()`; \
             without it, cargo would not notice new definitions",
        )
    })
}

fn built_suite() -> syn::Result<Suite> {
    Suite::load(&built_suite_root()?).map_err(error)
}
