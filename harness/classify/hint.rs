//! What to try for each cause of an `InvalidIRError`.
//!
//! The kernel's source is not at hand, so a hint rests on the stack trace alone. It never advises
//! what the trace shows to be in use already, or to be of no help.

use super::invalid_ir::Cause;

/// How a line of the kernel reaches Julia's runtime.
pub(super) struct Trace<'a> {
    /// The functions that the line leads to, outermost first.
    pub called: &'a [&'a str],
    /// What the innermost of them calls.
    pub callee: &'a str,
    pub mentions_val: bool,
}

impl Trace<'_> {
    pub fn hint(&self, cause: Cause) -> &'static str {
        match cause {
            Cause::ErrorString => self.for_error_string(),
            Cause::Slice if self.passes_through(&["view"]) => {
                "the view's own indices are copied; index with ranges or with integers"
            }
            Cause::Slice => "take a view (@view or @views) instead of a copy",
            Cause::String => "strings live on the host's heap; keep them out of the kernel",
            Cause::Dynamic if self.mentions_val => {
                "make the types inferable: pass run-time values as arguments, \
                 not as Val or type parameters"
            }
            Cause::Dynamic => {
                "make the types inferable; @device_code_warntype shows the value whose type is not"
            }
            Cause::Allocation => self.for_allocation(),
            Cause::Runtime => "the GPU has no Julia runtime; use a device function",
        }
    }

    fn for_error_string(&self) -> &'static str {
        if self.passes_through(&["setindex_shape_check", "setindex_mismatch"]) {
            "assign element by element; this check of the shapes stays even under @inbounds"
        } else if self.passes_through(&["promote_shape"]) {
            "work element by element; this check of the shapes stays even under @inbounds"
        } else if self.passes_through(&["broadcast", "_bcs", "materialize"]) {
            "write the broadcast as a loop, so that no shapes are compared"
        } else if self.passes_through(&["checkbounds", "boundserror"]) {
            "this bounds check was compiled in; keep its message constant, or avoid the check"
        } else {
            "throw an error with a constant message, or avoid the call that can throw"
        }
    }

    fn for_allocation(&self) -> &'static str {
        if self.passes_through(&["MArray", "MVector", "MMatrix"]) {
            "the static array escapes; inline the functions that it is passed to"
        } else if self.callee.contains("box") {
            "a value is boxed; give each variable one concrete type"
        } else {
            "use a tuple or a static array that does not escape"
        }
    }

    fn passes_through(&self, parts: &[&str]) -> bool {
        let mut functions = self.called.iter();
        functions.any(|function| parts.iter().any(|part| function.contains(part)))
    }
}
