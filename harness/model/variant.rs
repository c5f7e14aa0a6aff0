//! A named set of variables, flags and limits that a matrix runs its cells under.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Env, Limits, Size, Timeout, Words};
use crate::base::is_default;

/// A named set of variables, flags and limits.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Variant {
    #[serde(skip)]
    #[serde_with(skip_apply)]
    pub name: String,
    pub env: Env,
    pub flags: Words,
    pub timeout: Option<Timeout>,
    pub memory: Option<Size>,
    pub limits: Limits,
    /// Run kernels under this tool of `compute-sanitizer`. The variant then applies only to cells
    /// that use an NVIDIA GPU.
    pub sanitizer: Option<Sanitizer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Sanitizer {
    Memcheck,
    Racecheck,
    Initcheck,
    Synccheck,
}
