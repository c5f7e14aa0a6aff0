//! Which variables are secrets, and masking their values in text.

mod detect;
mod embedded;
mod masking;
pub mod shape;

use std::sync::{Mutex, PoisonError};

pub use detect::{in_environment, is_secret};
pub use masking::{MASK, Mask, masked, masked_settings};

/// What this process knows beyond its own environment.
struct Learned {
    /// The variables that matrices and command lines have set.
    variables: Vec<(String, String)>,
    /// The mask that covers them too. It is built when it is first asked for.
    mask: Option<Mask>,
}

static LEARNED: Mutex<Learned> = Mutex::new(Learned {
    variables: Vec::new(),
    mask: None,
});

/// The mask for every secret that this process knows of.
pub fn mask() -> Mask {
    let mut learned = LEARNED.lock().unwrap_or_else(PoisonError::into_inner);
    let Learned { variables, mask } = &mut *learned;
    mask.get_or_insert_with(|| Mask::new(variables.clone()))
        .clone()
}

/// Adds the secrets among these variables to [`mask`], for as long as the process lives. Flags are
/// passed as a value without a name.
pub fn learn(more: impl IntoIterator<Item = (String, String)>) {
    let mut learned = LEARNED.lock().unwrap_or_else(PoisonError::into_inner);
    for variable in more {
        let (name, value) = &variable;
        let has_secret = !masking::texts_to_mask(name, value).is_empty();
        if has_secret && !learned.variables.contains(&variable) {
            learned.variables.push(variable);
            learned.mask = None;
        }
    }
}
