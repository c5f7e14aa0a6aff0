//! AMD's code object manager: LLVM IR or OpenCL C to a code object.

use std::ffi::c_char;
use std::ptr::null_mut;

use super::{Call, Library, Options, Step, Stop, c_text, print_log};
use crate::model::Outcome;

type Text = *const c_char;

/// comgr's handles are structs of one 64-bit number.
type Handle = u64;

const SOURCE: i32 = 1;
const LOG: i32 = 5;
const BITCODE: i32 = 6;
const EXECUTABLE: i32 = 8;
const OPENCL_2_0: i32 = 2;

/// The numbers of the actions, which version 3 changed.
struct Actions {
    add_headers: i32,
    compile: i32,
    to_object: i32,
    to_assembly: i32,
    link: i32,
}

const VERSION_2: Actions = Actions {
    add_headers: 1,
    compile: 15,
    to_object: 6,
    to_assembly: 7,
    link: 9,
};
const VERSION_3: Actions = Actions {
    add_headers: 1,
    compile: 12,
    to_object: 4,
    to_assembly: 5,
    link: 7,
};

pub fn compile(call: &Call) -> Step {
    let comgr = Library::open(&call.library)?;
    let is_source = call
        .path()?
        .extension()
        .is_some_and(|ending| ending == "cl");
    let (bytes, name) = (call.source()?, call.name()?);
    let isa = c_text(&format!("{}--{}", call.target.triple(), call.target));
    let (mut major, mut minor) = (0usize, 0usize);
    let [mut data, mut set, mut info] = [0; 3];
    // SAFETY: the types are those of amd_comgr.h, and each handle comes from the call that makes it.
    unsafe {
        call!(comgr, "amd_comgr_get_version", (&mut major => *mut usize, &mut minor => *mut usize));
        let actions = match major {
            2 => VERSION_2,
            3 => VERSION_3,
            _ => {
                return Err(Stop(
                    Outcome::Unsupported,
                    format!("comgr {major}.{minor} has an interface that crossprobe does not know"),
                ));
            }
        };
        let kind = if is_source { SOURCE } else { BITCODE };
        call!(comgr, "amd_comgr_create_data", (kind => i32, &mut data => *mut Handle) -> i32);
        call!(comgr, "amd_comgr_set_data", (data => Handle, bytes.len() => usize, bytes.as_ptr() => *const u8) -> i32);
        call!(comgr, "amd_comgr_set_data_name", (data => Handle, name.as_ptr() => Text) -> i32);
        call!(comgr, "amd_comgr_create_data_set", (&mut set => *mut Handle) -> i32);
        call!(comgr, "amd_comgr_data_set_add", (set => Handle, data => Handle) -> i32);
        call!(comgr, "amd_comgr_create_action_info", (&mut info => *mut Handle) -> i32);
        call!(comgr, "amd_comgr_action_info_set_logging", (info => Handle, true => bool) -> i32);
        if call!(comgr, "amd_comgr_action_info_set_isa_name", (info => Handle, isa.as_ptr() => Text) -> i32)
            != 0
        {
            return Err(Stop(
                Outcome::Unsupported,
                format!("comgr does not know the target {}", call.target),
            ));
        }

        let mut stages = Vec::new();
        if is_source {
            call!(comgr, "amd_comgr_action_info_set_language", (info => Handle, OPENCL_2_0 => i32) -> i32);
            let flags = [&["-O2".to_owned(), call.include_flag()?], &call.flags[..]].concat();
            stages.extend([
                ("adding headers", actions.add_headers, Vec::new()),
                ("compiling", actions.compile, flags),
            ]);
        }
        let flags = if is_source {
            vec!["-O2".to_owned()]
        } else {
            call.flags.clone()
        };
        stages.push((
            "code generation",
            if call.text {
                actions.to_assembly
            } else {
                actions.to_object
            },
            flags,
        ));
        stages.extend((!call.text).then(|| ("linking", actions.link, Vec::new())));
        for (stage, action, flags) in stages {
            let (options, mut result) = (Options::new(flags), 0);
            call!(comgr, "amd_comgr_action_info_set_option_list",
                (info => Handle, options.pointers.as_ptr() => *const Text, options.pointers.len() => usize) -> i32);
            call!(comgr, "amd_comgr_create_data_set", (&mut result => *mut Handle) -> i32);
            let status = call!(comgr, "amd_comgr_do_action", (action => i32, info => Handle, set => Handle, result => Handle) -> i32);
            print_log(&first(&comgr, result, LOG)?);
            if status != 0 {
                return Err(Stop(Outcome::Rejected, format!("comgr failed at {stage}")));
            }
            set = result;
        }
        call.write(&first(
            &comgr,
            set,
            if call.text { SOURCE } else { EXECUTABLE },
        )?)
    }
}

/// The first item of a kind in a set; empty if there is none.
///
/// # Safety
/// `set` must be a live data set.
unsafe fn first(comgr: &Library, set: Handle, kind: i32) -> Step<Vec<u8>> {
    let (mut data, mut size) = (0, 0usize);
    // SAFETY: the types are those of amd_comgr.h, and the buffer has the size that comgr asked for.
    unsafe {
        if call!(comgr, "amd_comgr_action_data_get_data", (set => Handle, kind => i32, 0 => usize, &mut data => *mut Handle) -> i32)
            != 0
        {
            return Ok(Vec::new());
        }
        call!(comgr, "amd_comgr_get_data", (data => Handle, &mut size => *mut usize, null_mut() => *mut u8) -> i32);
        let mut bytes = vec![0; size];
        call!(comgr, "amd_comgr_get_data", (data => Handle, &mut size => *mut usize, bytes.as_mut_ptr() => *mut u8) -> i32);
        Ok(bytes)
    }
}
