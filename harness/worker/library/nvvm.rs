//! libNVVM: NVVM IR to PTX.
//!
//! The flag `--verify=off` skips the verifier. Invalid IR can then hang the library.

use std::path::Path;
use std::ptr::null_mut;

use super::{
    Call, Handle, Library, Options, Step, Stop, Text, fetch, print_log, text_at, without_nul,
};
use crate::model::Outcome;

const SUCCESS: i32 = 0;
const OUT_OF_MEMORY: i32 = 1;
const NO_VERIFY: &str = "--verify=off";
/// Where libdevice lies, seen from the library's folder: in a toolkit, in the wheels of CUDA 13,
/// and in Debian's packages. The C driver for bundles has the same list.
const LIBDEVICE_FOLDERS: [&str; 3] = [
    "../libdevice",
    "../nvvm/libdevice",
    "../nvidia-cuda-toolkit/libdevice",
];

fn read_libdevice(library: &Path) -> Step<Vec<u8>> {
    for folder in LIBDEVICE_FOLDERS {
        let file = library.with_file_name(folder).join("libdevice.10.bc");
        if file.exists() {
            return Ok(fs_err::read(file)?);
        }
    }
    let message = format!("there is no libdevice.10.bc for {}", library.display());
    Err(Stop(Outcome::Broken, message))
}

pub fn compile(call: &Call) -> Step {
    let nvvm = Library::open(&call.library)?;
    let source = call.source()?;
    let name = call.name()?;

    let architecture = format!("-arch={}", call.target.name().replace("sm_", "compute_"));
    let flags = call.flags.iter().filter(|flag| *flag != NO_VERIFY);
    let options = Options::new(flags.chain([&architecture]));

    let needs_libdevice = memchr::memmem::find(&source, b"__nv_").is_some();
    let mut modules = vec![("nvvmAddModuleToProgram", source)];
    if needs_libdevice {
        modules.push(("nvvmLazyAddModuleToProgram", read_libdevice(&call.library)?));
    }

    let mut stages = vec!["nvvmCompileProgram"];
    if !call.flags.iter().any(|flag| flag == NO_VERIFY) {
        stages.insert(0, "nvvmVerifyProgram");
    }

    let mut program = null_mut();
    // SAFETY: the types are those of nvvm.h, and the modules outlive the compilation.
    unsafe {
        let mut status = call!(nvvm, "nvvmCreateProgram", (&mut program => *mut Handle) -> i32);
        for (function, module) in &modules {
            if status == SUCCESS {
                status = call!(nvvm, function, (
                    program => Handle,
                    module.as_ptr() => *const u8,
                    module.len() => usize,
                    name.as_ptr() => Text
                ) -> i32);
            }
        }
        for function in stages {
            if status == SUCCESS {
                status = call!(nvvm, function, (
                    program => Handle, options.count() => i32, options.as_ptr() => *const Text
                ) -> i32);
            }
        }
        print_log(&fetch(&nvvm, "nvvmGetProgramLog", program)?);

        if status != SUCCESS {
            let outcome = match status {
                OUT_OF_MEMORY => Outcome::OutOfMemory,
                _ => Outcome::Rejected,
            };
            let message = call!(nvvm, "nvvmGetErrorString", (status => i32) -> Text);
            return Err(Stop(outcome, text_at(message)));
        }

        let ptx = fetch(&nvvm, "nvvmGetCompiledResult", program)?;
        call.write(without_nul(&ptx))
    }
}
