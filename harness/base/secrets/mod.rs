//! Which variables are secrets, and masking their values in text.

mod detect;
mod masking;

use std::sync::{Mutex, PoisonError};

pub use detect::{in_environment, is_secret, is_switch};
pub use masking::{MASK, Mask, masked};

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

/// Adds the secrets among these variables to [`mask`], for as long as the process lives.
pub fn learn(more: impl IntoIterator<Item = (String, String)>) {
    let mut learned = LEARNED.lock().unwrap_or_else(PoisonError::into_inner);
    for variable in more {
        if !learned.variables.contains(&variable) {
            learned.variables.push(variable);
            learned.mask = None;
        }
    }
}
