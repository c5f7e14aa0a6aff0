//! GPU targets, and the vendor and triple that each implies.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::written_as_text;

/// The devices that Intel's `ocloc` is most often asked for. LLVM reaches them all through SPIR-V.
const INTEL_DEVICES: [&str; 12] = [
    "dg1", "dg2", "pvc", "bmg", "mtl", "lnl", "arl", "ptl", "tgllp", "adlp", "adls", "skl",
];

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Vendor {
    Nvidia,
    Amd,
    /// Intel's devices, and SPIR-V.
    Intel,
}

impl Vendor {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nvidia => "NVIDIA",
            Self::Amd => "AMD",
            Self::Intel => "Intel",
        }
    }

    pub fn default_target(self) -> Target {
        Target(Arc::from(match self {
            Self::Nvidia => "sm_80",
            Self::Amd => "gfx90a",
            Self::Intel => "spirv64",
        }))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Target(Arc<str>);

impl Target {
    pub fn name(&self) -> &str {
        &self.0
    }

    /// None for `native`, which stands for this machine's GPU until the plan has looked.
    pub fn vendor(&self) -> Option<Vendor> {
        match self.name() {
            "native" => None,
            name if name.starts_with("sm_") => Some(Vendor::Nvidia),
            name if name.starts_with("gfx") => Some(Vendor::Amd),
            _ => Some(Vendor::Intel),
        }
    }

    pub fn triple(&self) -> &'static str {
        match self.vendor() {
            Some(Vendor::Nvidia) => "nvptx64-nvidia-cuda",
            Some(Vendor::Amd) => "amdgcn-amd-amdhsa",
            _ if self.name() == "spirv32" => "spirv32-unknown-unknown",
            _ => "spirv64-unknown-unknown",
        }
    }

    /// The processor without its features: `gfx90a` for `gfx90a:xnack+`. For SPIR-V, a device that takes it.
    pub fn cpu(&self) -> &str {
        if self.name().starts_with("spirv") {
            "dg2"
        } else {
            self.name().split(':').next().unwrap_or_default()
        }
    }

    /// LLVM's spelling of the features: `+xnack,-sramecc`.
    pub fn features(&self) -> String {
        let features = self
            .name()
            .split(':')
            .skip(1)
            .map(|feature| feature.split_at(feature.len() - 1));
        features
            .map(|(name, sign)| format!("{sign}{name}"))
            .join(",")
    }

    /// As a selector, `gfx90a` also stands for `gfx90a:xnack+`.
    pub fn selects(&self, other: &Self) -> bool {
        self == other || other.name().split(':').next() == Some(self.name())
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_lowercase();
        let word = |text: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        };
        let numbered = |text: &str| word(text) && text.starts_with(|c: char| c.is_ascii_digit());
        let valid = if let Some(rest) = name.strip_prefix("gfx") {
            let mut parts = rest.split(':');
            parts.next().is_some_and(numbered)
                && parts.all(|part| part.strip_suffix(['+', '-']).is_some_and(word))
        } else {
            name.strip_prefix("sm_").is_some_and(numbered)
                || ["native", "spirv64", "spirv32"]
                    .iter()
                    .chain(&INTEL_DEVICES)
                    .any(|known| *known == name)
        };
        if valid {
            return Ok(Self(name.into()));
        }
        let digits: String = name.chars().filter(char::is_ascii_digit).collect();
        let hint = if !digits.is_empty()
            && ["sm", "compute"]
                .iter()
                .any(|start| name.starts_with(start))
        {
            format!("did you mean `sm_{digits}`?")
        } else {
            "write one such as sm_80, gfx90a, gfx90a:xnack+, spirv64 or native".to_owned()
        };
        Err(format!("`{text}` is not a target; {hint}"))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

written_as_text!(
    Target,
    "A GPU target: sm_80, gfx90a, gfx90a:xnack+, spirv64 or native"
);
