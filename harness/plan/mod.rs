//! From specs, targets, matrix files and probe files to the list of cells.

pub mod bless;
pub mod builtin;
mod cell;
mod expand;
pub mod glob;
mod header;
pub mod includes;
pub mod keys;
pub mod launch;
mod lit;
pub mod matrix;
pub mod mentions;
pub mod mistake;
pub mod pool;
pub mod probe;
mod select;
pub mod shard;
mod spec;
mod target;
#[cfg(test)]
pub mod tests;
pub mod text;
pub mod values;
mod version;
pub mod yaml;

pub use cell::Cell;
pub use expand::expand;
pub use keys::Keys;
pub use matrix::{Matrix, MatrixFile, Variant};
pub use probe::Probe;
pub use select::{Filter, Selector};
pub use spec::{Pick, Spec};
pub use target::{Target, Vendor};
pub use version::{Version, VersionRange};

/// Gives a type with `FromStr` and `Display` the same text form in YAML, JSON and schemas.
macro_rules! written_as_text {
    ($type:ty, $description:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "description": $description })
            }
        }
    };
}
pub(crate) use written_as_text;

/// For `skip_serializing_if`: a record holds only what was set.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
