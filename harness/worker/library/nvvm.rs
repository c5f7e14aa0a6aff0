//! libNVVM: NVVM IR to PTX. The flag `--verify=off` skips the verifier, without which invalid IR can hang it.

use std::ffi::c_char;
use std::ptr::null_mut;

use super::{Call, Handle, Library, Options, Step, Stop, fetch, print_log, text_at, without_nul};
use crate::model::Outcome;

type Text = *const c_char;

const OUT_OF_MEMORY: i32 = 1;
const NO_VERIFY: &str = "--verify=off";

pub fn compile(call: &Call) -> Step {
    let nvvm = Library::open(&call.library)?;
    let (source, name) = (call.source()?, call.name()?);
    let architecture = format!("-arch={}", call.target.name().replace("sm_", "compute_"));
    let options = Options::new(
        call.flags
            .iter()
            .filter(|flag| *flag != NO_VERIFY)
            .chain([&architecture]),
    );
    let (count, pointers) = (options.pointers.len() as i32, options.pointers.as_ptr());
    let libdevice = call.library.with_file_name("../libdevice/libdevice.10.bc");
    let libdevice = if memchr::memmem::find(&source, b"__nv_").is_some() {
        Some(fs_err::read(libdevice)?)
    } else {
        None
    };
    let mut program = null_mut();
    // SAFETY: the types are those of nvvm.h.
    unsafe {
        let mut status = call!(nvvm, "nvvmCreateProgram", (&mut program => *mut Handle) -> i32);
        let modules = [
            ("nvvmAddModuleToProgram", Some(&source)),
            ("nvvmLazyAddModuleToProgram", libdevice.as_ref()),
        ];
        for (function, module) in modules {
            if let (0, Some(module)) = (status, module) {
                status = call!(nvvm, function, (program => Handle, module.as_ptr() => *const u8, module.len() => usize, name.as_ptr() => Text) -> i32);
            }
        }
        let skipped = usize::from(call.flags.iter().any(|flag| flag == NO_VERIFY));
        for function in &["nvvmVerifyProgram", "nvvmCompileProgram"][skipped..] {
            if status == 0 {
                status = call!(nvvm, function, (program => Handle, count => i32, pointers => *const Text) -> i32);
            }
        }
        print_log(&fetch(&nvvm, "nvvmGetProgramLog", program)?);
        if status == 0 {
            return call.write(without_nul(&fetch(
                &nvvm,
                "nvvmGetCompiledResult",
                program,
            )?));
        }
        let outcome = if status == OUT_OF_MEMORY {
            Outcome::OutOfMemory
        } else {
            Outcome::Rejected
        };
        Err(Stop(
            outcome,
            text_at(call!(nvvm, "nvvmGetErrorString", (status => i32) -> Text)),
        ))
    }
}
