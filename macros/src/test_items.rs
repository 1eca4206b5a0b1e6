//! The tests of a suite.

use std::sync::Arc;

use lanebench_catalog::{Case, Suite, require_confirmed};
use lanebench_ops::Problem;
use proc_macro2::TokenStream;
use quote::quote;
use syn::Expr;

use crate::names::Names;

pub fn expand(registry: &Expr, suite: &Suite) -> syn::Result<TokenStream> {
    let selection = Selection::from_environment()?;
    let mut names = Names::default();
    let modules = by_definition(suite).map(|cases| module(cases, &mut names, &selection));
    Ok(quote! {
        #[allow(dead_code)]
        fn lanebench_registry() -> ::lanebench::Registry { #registry }
        #(#modules)*
    })
}

pub fn by_definition(suite: &Suite) -> impl Iterator<Item = &[Case]> {
    suite.cases.chunk_by(|a, b| Arc::ptr_eq(&a.definition, &b.definition))
}

fn module(cases: &[Case], modules: &mut Names, selection: &Selection) -> TokenStream {
    let definition = &cases[0].definition;
    let (module, path, text) = (modules.unique(&definition.name), &definition.path, &definition.text);
    let mut names = Names::default();
    let check = names.unique("lanebench_check");
    let tests = cases.iter().map(|case| {
        let (name, workload) = (names.unique(&case.uuid), &case.workload_text);
        let ignore = selection.reason_to_ignore(case).map(|reason| quote!(#[ignore = #reason]));
        let body = match require_confirmed([case]) {
            Err(refusal) if Problem::new(case).is_ok() => quote!(panic!("{}", #refusal)),
            _ => quote!(#check(stringify!(#name), #workload)),
        };
        quote!(#[test] #ignore fn #name() { #body })
    });
    quote! {
        #[allow(non_snake_case, dead_code)]
        mod #module {
            fn #check(test: &str, workload: &str) {
                ::lanebench::__private::test(&super::lanebench_registry(), module_path!(), test, [#path, #text, workload]);
            }
            #(#tests)*
        }
    }
}

/// Which workloads run without `--ignored`.
struct Selection {
    large: bool,
    max_flops: Option<f64>,
}

impl Selection {
    fn from_environment() -> syn::Result<Self> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let parse = |value: String| {
            value.parse().map_err(|_| {
                crate::error(format!("LANEBENCH_MAX_FLOPS is `{value}`; write a number, such as 5e6"))
            })
        };
        Ok(Self {
            large: variable("LANEBENCH_LARGE").is_some_and(|value| value != "0" && value != "false"),
            max_flops: variable("LANEBENCH_MAX_FLOPS").map(parse).transpose()?,
        })
    }

    fn reason_to_ignore(&self, case: &Case) -> Option<String> {
        match Problem::new(case) {
            Err(reason) => Some(format!("unsupported: {reason}")),
            Ok(problem) if problem.is_large() && !self.large => Some("large: set LANEBENCH_LARGE=1".into()),
            Ok(problem) if self.max_flops.is_some_and(|most| problem.flops() as f64 > most) => {
                Some("over LANEBENCH_MAX_FLOPS".into())
            }
            Ok(_) => None,
        }
    }
}
