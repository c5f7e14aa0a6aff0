//! NVRTC and hiprtc, whose interfaces differ in little but their names.

use std::ffi::c_char;
use std::ptr::{null, null_mut};

use super::{
    Action, Call, Handle, Library, Options, Step, Stop, c_text, fetch, print_log, text_at,
    without_nul,
};
use crate::model::Outcome;

type Text = *const c_char;

const OUT_OF_MEMORY: i32 = 1;
const BUILTIN_FAILURE: i32 = 7;
const INTERNAL_ERROR: i32 = 11;

pub fn compile(call: &Call) -> Step {
    let (prefix, siblings, architecture, result) = match (call.action, call.text) {
        (Action::Hiprtc, _) => (
            "hiprtc",
            "lib{amd_comgr,hiprtc-builtins}.so.?",
            "--offload-arch",
            "Code",
        ),
        (_, true) => ("nvrtc", "libnvrtc-builtins.so.*", "-arch", "PTX"),
        (_, false) => ("nvrtc", "libnvrtc-builtins.so.*", "-arch", "CUBIN"),
    };
    let library = Library::open_with(&call.library, siblings)?;
    let (source, name) = (
        c_text(&String::from_utf8_lossy(&call.source()?)),
        call.name()?,
    );
    let own = [
        format!("{architecture}={}", call.target),
        call.include_flag()?,
    ];
    let options = Options::new(own.iter().chain(&call.flags));
    let mut program = null_mut();
    // SAFETY: the types are those of nvrtc.h and hiprtc.h.
    unsafe {
        let mut status = call!(library, &format!("{prefix}CreateProgram"),
            (&mut program => *mut Handle, source.as_ptr() => Text, name.as_ptr() => Text, 0 => i32, null() => *const Text, null() => *const Text) -> i32);
        if status == 0 {
            let (count, pointers) = (options.pointers.len() as i32, options.pointers.as_ptr());
            status = call!(library, &format!("{prefix}CompileProgram"), (program => Handle, count => i32, pointers => *const Text) -> i32);
            print_log(&fetch(
                &library,
                &format!("{prefix}GetProgramLog"),
                program,
            )?);
        }
        let outcome = match status {
            0 => {
                let code = fetch(&library, &format!("{prefix}Get{result}"), program)?;
                return call.write(if call.text { without_nul(&code) } else { &code });
            }
            OUT_OF_MEMORY => Outcome::OutOfMemory,
            BUILTIN_FAILURE => Outcome::Broken,
            INTERNAL_ERROR => Outcome::FatalError,
            _ => Outcome::Rejected,
        };
        Err(Stop(
            outcome,
            text_at(call!(library, &format!("{prefix}GetErrorString"), (status => i32) -> Text)),
        ))
    }
}
