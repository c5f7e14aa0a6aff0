//! The `launch:` key: how to run a compiled kernel, and what it must leave in its buffers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Size;
use crate::base::{UserError, is_default};

/// The most that one buffer may hold.
const MAX_BUFFER_BYTES: u64 = 1 << 30;
const MISMATCHES_SHOWN: usize = 3;

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Launch {
    /// The kernel's symbol; declare it `extern "C"`.
    #[serde_with(skip_apply)]
    pub kernel: String,
    /// Blocks, in up to three dimensions. One, when left out.
    pub grid: Vec<u32>,
    /// Threads per block, likewise.
    pub block: Vec<u32>,
    /// Dynamic shared memory.
    pub shared: Option<Size>,
    /// The heap that `malloc` in a kernel draws on.
    pub heap: Option<Size>,
    pub args: Vec<Argument>,
}

/// A scalar if it has a `value`, and otherwise a buffer. Numbers are kept as text, so that 64-bit
/// integers are not rounded.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Argument {
    #[serde(rename = "type")]
    #[serde_with(skip_apply)]
    pub element: Element,
    pub value: Option<String>,
    /// Elements in the buffer. As many as `init` or `expect` has, when left out.
    pub len: Option<u32>,
    /// The values before the launch, repeated to fill the buffer. Zeros, when left out.
    pub init: Vec<String>,
    /// The values after it, repeated likewise.
    pub expect: Vec<String>,
    /// A float may be off by this times the larger of 1 and the expected value's size.
    pub tolerance: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Element {
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
}

/// Runs `$body` with `$type` standing for the element's Rust type.
macro_rules! with_type {
    ($element:expr, $type:ident => $body:expr) => {
        with_type!(
            @ $element, $type, $body;
            I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64
        )
    };
    (@ $element:expr, $type:ident, $body:expr; $($variant:ident $rust:ty),*) => {
        match $element {
            $(Element::$variant => {
                type $type = $rust;
                $body
            })*
        }
    };
}

impl Element {
    fn size(self) -> usize {
        with_type!(self, T => size_of::<T>())
    }

    fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The little-endian bytes of the number that `text` spells.
    fn encode(self, text: &str) -> Result<Vec<u8>, UserError> {
        with_type!(self, T => match text.parse::<T>() {
            Ok(number) => Ok(number.to_le_bytes().to_vec()),
            Err(_) => Err(UserError::new(format!("`{text}` is not a value of type {self}"))),
        })
    }

    fn decode(self, bytes: &[u8]) -> String {
        with_type!(self, T => {
            let number = bytes.try_into().map(T::from_le_bytes).unwrap_or_default();
            number.to_string()
        })
    }

    fn decode_float(self, bytes: &[u8]) -> f64 {
        self.decode(bytes).parse().unwrap_or(f64::NAN)
    }
}

impl Launch {
    pub fn validate(&self) -> Result<(), UserError> {
        for sizes in [&self.grid, &self.block] {
            if sizes.len() > 3 || sizes.contains(&0) {
                return Err(UserError::new(
                    "`grid` and `block` take one to three numbers above zero",
                ));
            }
        }

        for (argument, number) in self.args.iter().zip(1..) {
            if let Err(problem) = argument.validate() {
                return Err(UserError::new(format!(
                    "argument {number} of the launch: {problem}"
                )));
            }
        }
        Ok(())
    }

    /// The three sizes of the grid, then those of the block.
    pub fn dimensions(&self) -> [u32; 6] {
        let grid = |axis: usize| self.grid.get(axis).copied().unwrap_or(1);
        let block = |axis: usize| self.block.get(axis).copied().unwrap_or(1);
        [grid(0), grid(1), grid(2), block(0), block(1), block(2)]
    }
}

impl Argument {
    /// The length of the buffer. It is 0 for a scalar.
    fn element_count(&self) -> usize {
        match self.len {
            Some(len) => len as usize,
            None => self.init.len().max(self.expect.len()),
        }
    }

    fn buffer_size(&self) -> usize {
        self.element_count() * self.element.size()
    }

    fn validate(&self) -> Result<(), UserError> {
        for text in self.value.iter().chain(&self.init).chain(&self.expect) {
            self.element.encode(text)?;
        }

        let count = self.element_count();
        if self.value.is_some() && count > 0 {
            return Err(UserError::new(
                "it has both a scalar's `value` and a buffer's keys",
            ));
        }
        if self.value.is_none() && count == 0 {
            return Err(UserError::new(
                "give `value` for a scalar, or `len`, `init` or `expect` for a buffer",
            ));
        }

        for values in [&self.init, &self.expect] {
            if !values.is_empty() && !count.is_multiple_of(values.len()) {
                return Err(UserError::new(format!(
                    "`init` and `expect` must fill its {count} elements a whole number of times"
                )));
            }
        }
        if self.buffer_size() as u64 > MAX_BUFFER_BYTES {
            return Err(UserError::new("the limit for a buffer is 1 GiB"));
        }
        if !self.tolerance.is_finite() || self.tolerance < 0.0 {
            return Err(UserError::new("the tolerance must be zero or more"));
        }
        Ok(())
    }

    /// The scalar's bytes, or the buffer's before the launch.
    pub fn bytes(&self) -> Result<Vec<u8>, UserError> {
        if let Some(value) = &self.value {
            return self.element.encode(value);
        }
        if self.init.is_empty() {
            return Ok(vec![0; self.buffer_size()]);
        }

        let mut pattern = Vec::new();
        for text in &self.init {
            pattern.extend(self.element.encode(text)?);
        }
        Ok(pattern.repeat(self.buffer_size() / pattern.len()))
    }

    /// How the buffer differs from `expect`, if it does.
    pub fn mismatch(&self, buffer: &[u8]) -> Option<String> {
        let element = self.element;
        let encode = |text: &String| element.encode(text).ok();
        let pattern: Vec<_> = self.expect.iter().filter_map(encode).collect();
        let pairs = buffer.chunks(element.size()).zip(pattern.iter().cycle());

        let mut wrong = 0;
        let mut examples = Vec::new();
        for (index, (actual, expected)) in pairs.enumerate() {
            if actual == expected || self.is_within_tolerance(actual, expected) {
                continue;
            }
            wrong += 1;
            if examples.len() < MISMATCHES_SHOWN {
                let actual = element.decode(actual);
                let expected = element.decode(expected);
                examples.push(format!("[{index}] is {actual}, not {expected}"));
            }
        }

        if examples.is_empty() {
            return None;
        }
        let count = self.element_count();
        let examples = examples.join("; ");
        Some(format!("{wrong} of {count} values differ: {examples}"))
    }

    /// Only floats have a tolerance. Any NaN counts as equal to any other.
    fn is_within_tolerance(&self, actual: &[u8], expected: &[u8]) -> bool {
        if !self.element.is_float() {
            return false;
        }

        let actual = self.element.decode_float(actual);
        let expected = self.element.decode_float(expected);
        if expected.is_nan() {
            return actual.is_nan();
        }

        let allowed = self.tolerance * expected.abs().max(1.0);
        expected.is_finite() && (actual - expected).abs() <= allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::yaml::Document;

    fn read(text: &str) -> Result<Launch, UserError> {
        let launch: Launch = Document::parse("a.yaml", text)?.read()?;
        launch.validate()?;
        Ok(launch)
    }

    #[test]
    fn a_launch_compares_within_its_tolerance() {
        let text = "{ kernel: k, args: [{ type: f32, len: 4, expect: [1, 2], tolerance: 0.01 }] }";
        let launch = read(text).unwrap();
        let mismatch = |values: [f32; 4]| {
            let buffer = values.map(f32::to_le_bytes).concat();
            launch.args[0].mismatch(&buffer)
        };

        assert_eq!(mismatch([1.0, 2.01, 0.995, 2.0]), None);
        assert_eq!(
            mismatch([1.0, 2.5, f32::NAN, 2.0]).unwrap(),
            "2 of 4 values differ: [1] is 2.5, not 2; [2] is NaN, not 1"
        );
    }

    #[test]
    fn a_value_must_fit_its_type() {
        let error = read("{ kernel: k, args: { type: u8, value: 256 } }").unwrap_err();
        assert!(error.to_string().contains("u8"));
    }
}
