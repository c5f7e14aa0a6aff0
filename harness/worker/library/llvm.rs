//! LLVM through its C API, upstream's or AMD's: parse, verify, optimise, generate code.
//!
//! Flags: `-O0` to `-O3` (`-O2`), `-passes=PIPELINE`, `--verify=return|abort|off`, and any option of LLVM's own.

use std::ffi::c_char;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use super::{Call, Handle, Library, Options, Step, Stop, c_text, text_at};
use crate::model::{Outcome, Vendor};

type Text = *const c_char;

const ABORT_PROCESS: i32 = 0;
const RETURN_STATUS: i32 = 2;
const ASSEMBLY_FILE: i32 = 0;
const OBJECT_FILE: i32 = 1;

/// Loads the library into a supervisor, for the workers that it forks. False if they must load it themselves.
pub fn preload(path: &Path) -> bool {
    static LOADED: OnceLock<bool> = OnceLock::new();
    *LOADED.get_or_init(|| open(path).is_ok())
}

fn open(path: &Path) -> Step<Library> {
    let library = Library::open(path)?;
    // AMD's wheel exports the `All` functions, and upstream's library those of each target.
    let all = [
        "TargetInfos",
        "Targets",
        "TargetMCs",
        "AsmPrinters",
        "AsmParsers",
    ]
    .map(|part| format!("All{part}"));
    let each = ["AMDGPU", "NVPTX", "SPIRV"].into_iter().flat_map(|target| {
        [
            "TargetInfo",
            "Target",
            "TargetMC",
            "AsmPrinter",
            "AsmParser",
        ]
        .map(|part| format!("{target}{part}"))
    });
    for name in each.chain(all) {
        // SAFETY: these functions take and return nothing, and may be called again.
        unsafe {
            if let Ok(initialise) =
                library.symbol::<unsafe extern "C" fn()>(&format!("LLVMInitialize{name}"))
            {
                initialise();
            }
        }
    }
    Ok(library)
}

pub fn version(library: &Library) -> Option<String> {
    let [mut major, mut minor, mut patch] = [0u32; 3];
    // SAFETY: the type is that of llvm-c/Core.h.
    unsafe {
        let get = library
            .symbol::<unsafe extern "C" fn(*mut u32, *mut u32, *mut u32)>("LLVMGetVersion")
            .ok()?;
        get(&mut major, &mut minor, &mut patch);
    }
    Some(format!("{major}.{minor}.{patch}"))
}

struct Settings<'a> {
    level: i32,
    passes: Option<&'a str>,
    verify: &'a str,
    options: Vec<&'a str>,
}

fn settings(flags: &[String]) -> Settings<'_> {
    let mut settings = Settings {
        level: 2,
        passes: None,
        verify: "return",
        options: vec!["libllvm"],
    };
    for flag in flags {
        match (
            flag.trim_start_matches('-').split_once('='),
            flag.strip_prefix("-O").map(str::parse),
        ) {
            (Some(("passes", passes)), _) => settings.passes = Some(passes),
            (Some(("verify", how @ ("return" | "abort" | "off"))), _) => settings.verify = how,
            (_, Some(Ok(level @ 0..=3))) => settings.level = level,
            _ => settings.options.push(flag),
        }
    }
    settings
}

pub fn compile(call: &Call) -> Step {
    let llvm = open(&call.library)?;
    let settings = settings(&call.flags);
    let options = Options::new(&settings.options);
    // SAFETY: the types are those of llvm-c, and each handle comes from the call that makes it.
    unsafe {
        // A crash then prints its pass and its frames, which sign it.
        call!(llvm, "LLVMEnablePrettyStackTrace", ());
        if settings.options.len() > 1 {
            let (count, pointers) = (options.pointers.len() as i32, options.pointers.as_ptr());
            call!(llvm, "LLVMParseCommandLineOptions", (count => i32, pointers => *const Text, null() => Text));
        }
        let machine = machine(&llvm, call, settings.level)?;
        let module = parse(&llvm, call, machine)?;
        verify(&llvm, module, settings.verify)?;

        let passes = c_text(
            &settings
                .passes
                .map_or_else(|| format!("default<O{}>", settings.level), str::to_owned),
        );
        let builder = call!(llvm, "LLVMCreatePassBuilderOptions", () -> Handle);
        let error = call!(llvm, "LLVMRunPasses", (module => Handle, passes.as_ptr() => Text, machine => Handle, builder => Handle) -> Handle);
        if !error.is_null() {
            return Err(Stop(
                Outcome::Rejected,
                text_at(call!(llvm, "LLVMGetErrorMessage", (error => Handle) -> Text)),
            ));
        }

        let kind = if call.text || call.target.vendor() == Some(Vendor::Nvidia) {
            ASSEMBLY_FILE
        } else {
            OBJECT_FILE
        };
        let (out, mut message) = (c_text(&call.out.to_string_lossy()), null());
        let failed = call!(llvm, "LLVMTargetMachineEmitToFile",
            (machine => Handle, module => Handle, out.as_ptr() => Text, kind => i32, &mut message => *mut Text) -> i32);
        if failed == 0 {
            Ok(())
        } else {
            Err(Stop(Outcome::Rejected, text_at(message)))
        }
    }
}

fn machine(llvm: &Library, call: &Call, level: i32) -> Step<Handle> {
    let cpu = if call.target.vendor() == Some(Vendor::Intel) {
        ""
    } else {
        call.target.cpu()
    };
    let [triple, cpu, features] = [call.target.triple(), cpu, &call.target.features()].map(c_text);
    let (mut target, mut message) = (null_mut(), null());
    // SAFETY: the types are those of llvm-c/TargetMachine.h.
    unsafe {
        if call!(llvm, "LLVMGetTargetFromTriple", (triple.as_ptr() => Text, &mut target => *mut Handle, &mut message => *mut Text) -> i32)
            != 0
        {
            return Err(Stop(Outcome::Unsupported, text_at(message)));
        }
        Ok(call!(llvm, "LLVMCreateTargetMachine",
            (target => Handle, triple.as_ptr() => Text, cpu.as_ptr() => Text, features.as_ptr() => Text, level => i32, 0 => i32, 0 => i32) -> Handle))
    }
}

/// # Safety
/// `machine` must be a live target machine.
unsafe fn parse(llvm: &Library, call: &Call, machine: Handle) -> Step<Handle> {
    let (source, name, triple) = (call.source()?, call.name()?, c_text(call.target.triple()));
    let (mut module, mut message) = (null_mut(), null());
    // SAFETY: the types are those of llvm-c, and the buffer is a copy.
    unsafe {
        let context = call!(llvm, "LLVMContextCreate", () -> Handle);
        let buffer = call!(llvm, "LLVMCreateMemoryBufferWithMemoryRangeCopy",
            (source.as_ptr() => *const u8, source.len() => usize, name.as_ptr() => Text) -> Handle);
        if call!(llvm, "LLVMParseIRInContext", (context => Handle, buffer => Handle, &mut module => *mut Handle, &mut message => *mut Text) -> i32)
            != 0
        {
            eprintln!("{}", text_at(message).trim_end());
            return Err(Stop(
                Outcome::Rejected,
                "the module does not parse".to_owned(),
            ));
        }
        call!(llvm, "LLVMSetTarget", (module => Handle, triple.as_ptr() => Text));
        let layout = call!(llvm, "LLVMCreateTargetDataLayout", (machine => Handle) -> Handle);
        call!(llvm, "LLVMSetModuleDataLayout", (module => Handle, layout => Handle));
    }
    Ok(module)
}

/// # Safety
/// `module` must be a live module.
unsafe fn verify(llvm: &Library, module: Handle, how: &str) -> Step {
    let mut message = null();
    let action = if how == "abort" {
        ABORT_PROCESS
    } else {
        RETURN_STATUS
    };
    // SAFETY: the type is that of llvm-c/Analysis.h.
    unsafe {
        if how != "off"
            && call!(llvm, "LLVMVerifyModule", (module => Handle, action => i32, &mut message => *mut Text) -> i32)
                != 0
        {
            eprintln!("{}", text_at(message).trim_end());
            return Err(Stop(
                Outcome::Rejected,
                "the module does not verify".to_owned(),
            ));
        }
    }
    Ok(())
}
