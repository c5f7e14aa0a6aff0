//! The `launch:` key: how to run a compiled kernel, and what it must leave in its buffers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Size;
use crate::base::is_default;

/// The most that one buffer may hold.
const MAX_BUFFER_BYTES: u64 = 1 << 30;
const MISMATCHES_SHOWN: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Launch {
    /// The kernel's symbol; declare it `extern "C"`.
    pub kernel: String,
    /// Blocks, in up to three dimensions. One, when left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grid: Vec<u32>,
    /// Threads per block, likewise.
    #[serde(default, skip_serializing_if = "is_default")]
    pub block: Vec<u32>,
    /// Dynamic shared memory.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared: Option<Size>,
    /// The heap that `malloc` in a kernel draws on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub heap: Option<Size>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub args: Vec<Argument>,
}

/// A scalar, if it has a `value`; otherwise a buffer. Numbers stay text, so that no 64-bit one is rounded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Argument {
    #[serde(rename = "type")]
    pub element: Element,
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: Option<String>,
    /// Elements in the buffer. As many as `init` or `expect` has, when left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub len: Option<u32>,
    /// The values before the launch, repeated to fill the buffer. Zeros, when left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub init: Vec<String>,
    /// The values after it, repeated likewise.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expect: Vec<String>,
    /// A float may be off by this times the larger of 1 and the expected value's size.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tolerance: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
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
        with_type!(@ $element, $type, $body; I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64)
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

    fn encode(self, text: &str) -> Result<Vec<u8>, String> {
        let bytes = with_type!(self, T => text.parse::<T>().ok().map(|number| number.to_le_bytes().to_vec()));
        bytes.ok_or_else(|| {
            format!(
                "`{text}` is not a value of type {}",
                format!("{self:?}").to_lowercase()
            )
        })
    }

    fn decode(self, bytes: &[u8]) -> String {
        with_type!(self, T => bytes.try_into().map(T::from_le_bytes).unwrap_or_default().to_string())
    }
}

impl Launch {
    pub fn validate(&self) -> Result<(), String> {
        if [&self.grid, &self.block]
            .iter()
            .any(|sizes| sizes.len() > 3 || sizes.contains(&0))
        {
            return Err("`grid` and `block` take one to three numbers above zero".to_owned());
        }
        for (index, argument) in self.args.iter().enumerate() {
            argument
                .validate()
                .map_err(|problem| format!("argument {} of the launch: {problem}", index + 1))?;
        }
        Ok(())
    }

    /// The three sizes of the grid, then those of the block.
    pub fn dimensions(&self) -> [u32; 6] {
        std::array::from_fn(|index| {
            *[&self.grid, &self.block][index / 3]
                .get(index % 3)
                .unwrap_or(&1)
        })
    }
}

impl Argument {
    fn elements(&self) -> usize {
        self.len
            .map_or(self.init.len().max(self.expect.len()), |len| len as usize)
    }

    fn validate(&self) -> Result<(), String> {
        self.value
            .iter()
            .chain(&self.init)
            .chain(&self.expect)
            .try_for_each(|text| self.element.encode(text).map(drop))?;
        let uneven =
            |values: &[String]| !values.is_empty() && !self.elements().is_multiple_of(values.len());
        match (&self.value, self.elements()) {
            (Some(_), 1..) => Err("it has both a scalar's `value` and a buffer's keys".to_owned()),
            (None, 0) => Err(
                "give `value` for a scalar, or `len`, `init` or `expect` for a buffer".to_owned(),
            ),
            (_, len) if uneven(&self.init) || uneven(&self.expect) => Err(format!(
                "`init` and `expect` must fill its {len} elements a whole number of times"
            )),
            (_, len) if (len * self.element.size()) as u64 > MAX_BUFFER_BYTES => {
                Err("the limit for a buffer is 1 GiB".to_owned())
            }
            _ if !(self.tolerance >= 0.0 && self.tolerance.is_finite()) => {
                Err("the tolerance must be zero or more".to_owned())
            }
            _ => Ok(()),
        }
    }

    /// The scalar's bytes, or the buffer's before the launch.
    pub fn bytes(&self) -> Result<Vec<u8>, String> {
        if let Some(value) = &self.value {
            return self.element.encode(value);
        }
        let once = self
            .init
            .iter()
            .map(|text| self.element.encode(text))
            .collect::<Result<Vec<_>, _>>()?
            .concat();
        let size = self.elements() * self.element.size();
        Ok(if once.is_empty() {
            vec![0; size]
        } else {
            once.repeat(size / once.len())
        })
    }

    /// How the buffer differs from `expect`, if it does.
    pub fn mismatch(&self, buffer: &[u8]) -> Option<String> {
        let wanted: Vec<_> = self
            .expect
            .iter()
            .filter_map(|text| self.element.encode(text).ok())
            .collect();
        let pairs = buffer
            .chunks(self.element.size())
            .zip(wanted.iter().cycle())
            .enumerate();
        let mut wrong =
            pairs.filter(|(_, (got, wanted))| got != wanted && !self.is_close(got, wanted));
        let shown: Vec<_> = wrong
            .by_ref()
            .take(MISMATCHES_SHOWN)
            .map(|(index, (got, wanted))| {
                format!(
                    "[{index}] is {}, not {}",
                    self.element.decode(got),
                    self.element.decode(wanted)
                )
            })
            .collect();
        let count = shown.len() + wrong.count();
        (count > 0).then(|| {
            format!(
                "{count} of {} values differ: {}",
                self.elements(),
                shown.join("; ")
            )
        })
    }

    fn is_close(&self, got: &[u8], wanted: &[u8]) -> bool {
        let number = |bytes| {
            self.element
                .decode(bytes)
                .parse::<f64>()
                .unwrap_or(f64::NAN)
        };
        let (got, wanted) = (number(got), number(wanted));
        let near =
            wanted.is_finite() && (got - wanted).abs() <= self.tolerance * wanted.abs().max(1.0);
        matches!(self.element, Element::F32 | Element::F64)
            && (near || got.is_nan() && wanted.is_nan())
    }
}
