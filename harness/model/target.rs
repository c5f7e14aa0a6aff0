//! GPU targets, and the vendor and triple that each implies.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::{UserError, written_as_text};

/// The devices that Intel's `ocloc` is most often asked for. LLVM reaches them all through SPIR-V.
const INTEL_DEVICES: [&str; 12] = [
    "dg1", "dg2", "pvc", "bmg", "mtl", "lnl", "arl", "ptl", "tgllp", "adlp", "adls", "skl",
];

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
pub enum Vendor {
    #[strum(serialize = "NVIDIA")]
    Nvidia,
    #[strum(serialize = "AMD")]
    Amd,
    /// Intel's devices, and SPIR-V.
    Intel,
}

impl Vendor {
    /// The name as the vendor spells it.
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn default_target(self) -> Target {
        let name = match self {
            Self::Nvidia => "sm_80",
            Self::Amd => "gfx90a",
            Self::Intel => "spirv64",
        };
        Target(name.into())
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
        let name = self.name();
        if name == "native" {
            None
        } else if name.starts_with("sm_") {
            Some(Vendor::Nvidia)
        } else if name.starts_with("gfx") {
            Some(Vendor::Amd)
        } else {
            Some(Vendor::Intel)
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

    /// The processor: `gfx90a` for `gfx90a:xnack+`. For SPIR-V it is a device that accepts SPIR-V.
    pub fn cpu(&self) -> &str {
        if self.name().starts_with("spirv") {
            "dg2"
        } else {
            self.name_without_features()
        }
    }

    fn name_without_features(&self) -> &str {
        self.name().split(':').next().unwrap_or_default()
    }

    /// LLVM's spelling of the features: `+xnack,-sramecc`.
    pub fn features(&self) -> String {
        let sign_first = |feature: &str| {
            let (name, sign) = feature.split_at(feature.len() - 1);
            format!("{sign}{name}")
        };
        self.name().split(':').skip(1).map(sign_first).join(",")
    }

    /// As a selector, `gfx90a` also stands for `gfx90a:xnack+`.
    pub fn selects(&self, other: &Self) -> bool {
        self == other || self.name() == other.name_without_features()
    }
}

impl FromStr for Target {
    type Err = UserError;

    fn from_str(text: &str) -> Result<Self, UserError> {
        let name = text.trim().to_lowercase();
        if is_target(&name) {
            return Ok(Self(name.into()));
        }

        let digits: String = name.chars().filter(char::is_ascii_digit).collect();
        let looks_like_nvidia = name.starts_with("sm") || name.starts_with("compute");
        let hint = if looks_like_nvidia && !digits.is_empty() {
            format!("did you mean `sm_{digits}`?")
        } else {
            "write one such as sm_80, gfx90a, gfx90a:xnack+, spirv64 or native".to_owned()
        };
        Err(UserError::new(format!("`{text}` is not a target; {hint}")))
    }
}

fn is_target(name: &str) -> bool {
    if let Some(model) = name.strip_prefix("sm_") {
        return is_model_number(model);
    }
    if let Some(rest) = name.strip_prefix("gfx") {
        let mut parts = rest.split(':');
        return parts.next().is_some_and(is_model_number) && parts.all(is_feature);
    }
    matches!(name, "native" | "spirv64" | "spirv32") || INTEL_DEVICES.contains(&name)
}

/// Such as `80`, `90a` or `11-generic`.
fn is_model_number(text: &str) -> bool {
    is_word(text) && text.starts_with(|c: char| c.is_ascii_digit())
}

/// Such as `xnack+`.
fn is_feature(text: &str) -> bool {
    text.strip_suffix(['+', '-']).is_some_and(is_word)
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_implies_its_vendor_and_features() {
        let target: Target = "GFX90A:xnack+:sramecc-".parse().unwrap();
        assert_eq!(target.vendor(), Some(Vendor::Amd));
        assert_eq!(target.cpu(), "gfx90a");
        assert_eq!(target.features(), "+xnack,-sramecc");
    }

    #[test]
    fn a_misspelt_target_is_refused_with_the_right_spelling() {
        let error = "sm80".parse::<Target>().unwrap_err();
        assert!(error.to_string().contains("sm_80"));
    }
}
