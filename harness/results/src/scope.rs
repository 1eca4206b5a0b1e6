//! The conditions of a measurement, which decide what it may be set against.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How a cost was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Method {
    /// With a clock, on the hardware.
    Timed,
    /// With a model of the core.
    Modelled,
    /// With a clock, under an emulator. It says nothing about speed.
    Emulated,
}

impl Method {
    /// What starts the name of a platform, so that a reader cannot mistake its figures.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Timed => "",
            Self::Modelled => "estimated:",
            Self::Emulated => "emulated:",
        }
    }

    /// The method that a platform's name declares, and the rest of the name.
    pub fn split_platform(platform: &str) -> (Self, &str) {
        let declared = |method: Self| Some((method, platform.strip_prefix(method.prefix())?));
        declared(Self::Modelled).or(declared(Self::Emulated)).unwrap_or((Self::Timed, platform))
    }
}

/// Where a timed call found its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cache {
    /// Wherever the call before, on the same buffers, left it.
    Warm,
    /// In memory: calls take turns among more copies of the weights and buffers than the caches hold.
    Cold,
    /// In buffers that were given fresh values for each call, as `eval` does.
    Rotated,
}

/// The measurements that may be compared without being asked.
///
/// A user may ask to compare across platforms or protocols, but never across methods or cache modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Scope<'a> {
    /// The machine, after the method's [`prefix`](Method::prefix).
    pub platform: &'a str,
    /// How costs were found.
    pub method: Method,
    /// Where calls found their data.
    pub cache: Cache,
    /// `oneshot` or `steady`; empty in tables from elsewhere.
    pub protocol: &'a str,
}

impl Scope<'_> {
    /// The part that no request can cross.
    pub fn kind(&self) -> (Method, Cache) {
        (self.method, self.cache)
    }

    /// The same for every protocol. A summary has one section for each of these.
    pub fn section(self) -> Self {
        Self { protocol: "", ..self }
    }
}

impl fmt::Display for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cache = match self.cache {
            Cache::Warm => "",
            Cache::Cold => "cold cache",
            Cache::Rotated => "rotated inputs",
        };
        f.write_str(self.platform)?;
        [cache, self.protocol]
            .iter()
            .filter(|part| !part.is_empty())
            .try_for_each(|part| write!(f, ", {part}"))
    }
}
