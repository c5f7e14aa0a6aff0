//! A named set of variables, flags and limits that a matrix runs its cells under.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Env, Limits, Size, Timeout, Words};
use crate::base::is_default;

/// A named set of variables, flags and limits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Variant {
    #[serde(skip)]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub env: Env,
    #[serde(skip_serializing_if = "is_default")]
    pub flags: Words,
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<Timeout>,
    #[serde(skip_serializing_if = "is_default")]
    pub memory: Option<Size>,
    #[serde(skip_serializing_if = "is_default")]
    pub limits: Limits,
    /// Run kernels under this tool of `compute-sanitizer`. Only cells that use an NVIDIA GPU have the variant.
    #[serde(skip_serializing_if = "is_default")]
    pub sanitizer: Option<Sanitizer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Sanitizer {
    Memcheck,
    Racecheck,
    Initcheck,
    Synccheck,
}
