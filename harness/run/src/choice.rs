//! Which solutions run. Every command asks here, whether of this executable or of another build.

use lanebench_ops::{Info, Problem, Role};
use lanebench_session::schema::Configuration;

/// Above this, a dozen calls of the scalar reference would take longer than all the other solutions.
const REFERENCE_FLOPS: u64 = 20_000_000;

/// What choosing needs to know of a solution.
#[derive(Clone, Debug)]
pub struct Offer {
    /// Its name.
    pub name: String,
    /// Its part in a comparison.
    pub role: Role,
    /// The family that `plugins.disabled` names it by.
    pub family: String,
    /// It runs only when it is named.
    pub on_request: bool,
}

impl From<Info> for Offer {
    fn from(info: Info) -> Self {
        Self { name: info.name, role: info.role, family: info.family, on_request: info.on_request }
    }
}

/// What solutions are run for. It decides when the reference runs without being named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To be checked or modelled. The reference runs only where it is the workload's baseline.
    Check,
    /// To be timed. The reference runs on small workloads, and on others if no baseline does.
    Time,
    /// To be timed against another revision of themselves. Nobody tunes the reference.
    CompareRevisions,
}

/// A chosen solution's part in one workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// It runs.
    Runs,
    /// It runs only if no baseline supports the workload.
    Fallback,
    /// It does not run.
    LeftOut,
}

/// What a user has said about the solutions to run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Choice<'a> {
    /// Solutions by name; empty for the usual ones.
    pub solutions: &'a [String],
    /// One that runs whatever the others, since speed-ups are against it.
    pub baseline: Option<&'a str>,
    /// Families that are left out.
    pub disabled: &'a [String],
}

impl<'a> Choice<'a> {
    /// The solutions in `names`, or the usual ones if there are none.
    pub fn named(names: &'a [String]) -> Self {
        Self { solutions: names, ..Self::default() }
    }

    /// What `configuration` says about a session.
    pub fn of(configuration: &'a Configuration) -> Self {
        Self {
            solutions: &configuration.backend.solutions,
            baseline: configuration.backend.baseline.as_deref(),
            disabled: &configuration.plugins.disabled,
        }
    }

    /// The chosen ones among all that a build holds, in its order. A baseline that would not run
    /// otherwise comes first. An error lists what `build`, such as "this build", has.
    pub fn pick<T>(
        &self,
        offered: impl IntoIterator<Item = (T, Offer)>,
        build: &str,
    ) -> Result<Vec<T>, String> {
        let mut offered = Vec::from_iter(offered);
        let names = Vec::from_iter(offered.iter().map(|(_, offer)| offer.name.as_str()));
        if let Some(unknown) = self.names().find(|name| !names.contains(name)) {
            return Err(format!("no solution is named `{unknown}`; {build} has {}", names.join(", ")));
        }
        let mut families = Vec::from_iter(offered.iter().map(|(_, offer)| offer.family.as_str()));
        families.dedup();
        if let Some(unknown) = self.disabled.iter().find(|family| !families.contains(&family.as_str())) {
            return Err(format!("plugins.disabled names `{unknown}`; {build} has {}", families.join(", ")));
        }

        let is_listed = |offer: &Offer| {
            if self.solutions.is_empty() { !offer.on_request } else { self.solutions.contains(&offer.name) }
        };
        offered.retain(|(_, offer)| {
            (is_listed(offer) || self.baseline == Some(&offer.name)) && !self.disabled.contains(&offer.family)
        });
        offered.sort_by_key(|(_, offer)| is_listed(offer));
        Ok(offered.into_iter().map(|(solution, _)| solution).collect())
    }

    /// The part of a solution that was picked, in a workload that has `problem` if a contract understands it.
    pub fn part(&self, offer: &Offer, purpose: Purpose, problem: Option<&Problem>) -> Part {
        if offer.role != Role::Reference || self.names().any(|name| name == offer.name) {
            return Part::Runs;
        }
        match (purpose, problem) {
            (Purpose::Check, Some(problem)) if problem.contract().reference_is_baseline() => Part::Runs,
            (Purpose::Check | Purpose::CompareRevisions, _) => Part::LeftOut,
            (Purpose::Time, Some(problem)) if problem.flops() >= REFERENCE_FLOPS => Part::Fallback,
            (Purpose::Time, _) => Part::Runs,
        }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.solutions.iter().map(String::as_str).chain(self.baseline)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offers() -> [Offer; 4] {
        let offer = |name, role| Offer::from(Info::new(name, role));
        let variant =
            Offer { family: "library".into(), on_request: true, ..offer("variant", Role::Baseline) };
        [
            offer("reference", Role::Reference),
            offer("library", Role::Baseline),
            variant,
            offer("mine", Role::Kernel),
        ]
    }

    fn pick(choice: Choice) -> Result<Vec<String>, String> {
        choice.pick(offers().map(|offer| (offer.name.clone(), offer)), "this build")
    }

    #[test]
    fn names_the_baseline_and_disabled_families_decide() {
        let usual = Choice::default();
        assert_eq!(pick(usual).unwrap(), ["reference", "library", "mine"]);
        assert_eq!(pick(Choice::named(&["mine".into(), "variant".into()])).unwrap(), ["variant", "mine"]);
        assert_eq!(
            pick(Choice { baseline: Some("variant"), ..usual }).unwrap()[..2],
            ["variant", "reference"]
        );
        assert_eq!(pick(Choice { disabled: &["library".into()], ..usual }).unwrap(), ["reference", "mine"]);

        let unknown = pick(Choice { baseline: Some("other"), ..usual }).unwrap_err();
        assert!(unknown.ends_with("`other`; this build has reference, library, variant, mine"), "{unknown}");
        let unknown = pick(Choice { disabled: &["variant".into()], ..usual }).unwrap_err();
        assert!(unknown.ends_with("`variant`; this build has reference, library, mine"), "{unknown}");
    }

    #[test]
    fn a_reference_that_is_named_runs_for_every_purpose() {
        let [reference, ..] = offers();
        let parts = |choice: Choice| {
            [Purpose::Check, Purpose::Time, Purpose::CompareRevisions]
                .map(|purpose| choice.part(&reference, purpose, None))
        };
        assert_eq!(parts(Choice::default()), [Part::LeftOut, Part::Runs, Part::LeftOut]);
        assert_eq!(parts(Choice { baseline: Some("reference"), ..Choice::default() }), [Part::Runs; 3]);
    }
}
