//! Loading and running a kernel, through the CUDA driver API or the HIP runtime, which mirrors it.

use std::ffi::c_char;
use std::ptr::{null, null_mut};

use super::{Call, Handle, Library, Step, Stop, c_text, print_log, text_at, without_nul};
use crate::model::launch::Launch;
use crate::model::{Outcome, Vendor};
use crate::worker::gpu::Gpu;

type Text = *const c_char;

const MALLOC_HEAP_SIZE: i32 = 2;
const JIT_ERROR_LOG: [i32; 2] = [5, 6];
const COMPUTE_CAPABILITY: [i32; 2] = [75, 76];
const MAX_DYNAMIC_SHARED: i32 = 8;
const HEALTHY: &str = ".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry healthy(.param .u64 out) {\n\
    .reg .b64 %rd;\nld.param.u64 %rd, [out];\nst.u32 [%rd], 42;\nret;\n}\n";

struct Device {
    library: Library,
    hip: bool,
}

/// Calls a function that both interfaces have, under CUDA's name and HIP's, and returns its status.
macro_rules! either {
    ($device:expr, $cuda:literal | $hip:literal, $arguments:tt) => {
        call!($device.library, if $device.hip { $hip } else { $cuda }, $arguments -> i32)
    };
}

impl Device {
    fn open(call: &Call) -> Step<Self> {
        let hip = call.library.to_string_lossy().contains("amdhip");
        let library = Library::open(&call.library).map_err(|Stop(outcome, reason)| {
            match call.library.is_absolute() {
                true => Stop(outcome, reason),
                false => Stop(
                    Outcome::Unsupported,
                    format!("no device: {} is not installed", call.library.display()),
                ),
            }
        })?;
        let device = Self { library, hip };
        let mut count = 0;
        // SAFETY: the types are those of cuda.h and hip_runtime_api.h.
        unsafe {
            device.check(
                either!(device, "cuInit" | "hipInit", (0 => u32)),
                Outcome::Broken,
            )?;
            device.check(
                either!(device, "cuDeviceGetCount" | "hipGetDeviceCount", (&mut count => *mut i32)),
                Outcome::Broken,
            )?;
        }
        if count == 0 {
            Err(Stop(Outcome::Unsupported, "no device".to_owned()))
        } else {
            Ok(device)
        }
    }

    /// Turns a status into an outcome. The two interfaces number these errors alike.
    fn check(&self, status: i32, otherwise: Outcome) -> Step {
        let mut name = null();
        // SAFETY: the types are those of cuda.h and hip_runtime_api.h; the names are static strings.
        let name = unsafe {
            match (status, self.hip) {
                (0, _) => return Ok(()),
                (_, true) => name = call!(self.library, "hipGetErrorName", (status => i32) -> Text),
                (_, false) => drop(
                    call!(self.library, "cuGetErrorName", (status => i32, &mut name => *mut Text) -> i32),
                ),
            }
            format!("{} ({status})", text_at(name))
        };
        Err(match status {
            34 | 100 | 101 => Stop(Outcome::Unsupported, format!("no device: {name}")),
            209 => Stop(
                Outcome::Unsupported,
                format!("no device for this target: {name}"),
            ),
            2 => Stop(Outcome::OutOfMemory, name),
            221 | 803 | 804 => Stop(Outcome::Broken, name),
            _ => Stop(otherwise, name),
        })
    }

    fn enter(&self) -> Step {
        let mut context = null_mut();
        // SAFETY: the types are those of cuda.h. HIP has a context already.
        unsafe {
            if !self.hip {
                self.check(call!(self.library, "cuDevicePrimaryCtxRetain", (&mut context => *mut Handle, 0 => i32) -> i32), Outcome::Broken)?;
                self.check(
                    call!(self.library, "cuCtxSetCurrent", (context => Handle) -> i32),
                    Outcome::Broken,
                )?;
            }
        }
        Ok(())
    }

    fn load(&self, code: &[u8]) -> Step<Handle> {
        // An ELF file's type is at offset 16, and 1 is a relocatable object.
        if self.hip && code.starts_with(b"\x7fELF") && code.get(16) == Some(&1) {
            return Err(Stop(
                Outcome::Unsupported,
                "HIP loads only linked code; use the tool comgr, or add an ld.lld step".to_owned(),
            ));
        }
        let (code, mut log, mut module) = ([code, &[0]].concat(), vec![0u8; 1 << 16], null_mut());
        let mut values = [log.as_mut_ptr() as usize, log.len() - 1];
        let count = if self.hip { 0 } else { 2 };
        // SAFETY: the types are those of the headers; the code ends in a NUL, as PTX must.
        let status = unsafe {
            either!(self, "cuModuleLoadDataEx" | "hipModuleLoadDataEx",
                (&mut module => *mut Handle, code.as_ptr() => *const u8, count => u32, JIT_ERROR_LOG.as_ptr() => *const i32, values.as_mut_ptr() => *mut usize))
        };
        print_log(&log);
        self.check(status, Outcome::Rejected).map(|()| module)
    }

    /// A new buffer on the device, with these bytes in it.
    fn upload(&self, bytes: &[u8]) -> Step<u64> {
        let mut address = 0u64;
        // SAFETY: the types are those of the headers, and the copy is of the allocation's size.
        unsafe {
            self.check(either!(self, "cuMemAlloc_v2" | "hipMalloc", (&mut address => *mut u64, bytes.len() => usize)), Outcome::Broken)?;
            let status = either!(self, "cuMemcpyHtoD_v2" | "hipMemcpyHtoD", (address => u64, bytes.as_ptr() => *const u8, bytes.len() => usize));
            self.check(status, Outcome::Broken).map(|()| address)
        }
    }

    fn download(&self, address: u64, bytes: &mut [u8]) -> Step {
        // SAFETY: the types are those of the headers, and `bytes` is as long as the copy.
        let status = unsafe {
            either!(self, "cuMemcpyDtoH_v2" | "hipMemcpyDtoH", (bytes.as_mut_ptr() => *mut u8, address => u64, bytes.len() => usize))
        };
        self.check(status, Outcome::DeviceFault)
    }

    /// A wrong number or size of arguments would be undefined behaviour, and then read as the compiler's bug.
    fn check_parameters(&self, kernel: Handle, values: &[Vec<u8>]) -> Step {
        type Info = unsafe extern "C" fn(Handle, usize, *mut usize, *mut usize) -> i32;
        // SAFETY: the type is that of cuda.h, from CUDA 12.4 on.
        let Ok(info) = (unsafe { self.library.symbol::<Info>("cuFuncGetParamInfo") }) else {
            return Ok(());
        };
        let size = |index| {
            let (mut offset, mut size) = (0, 0);
            // SAFETY: the kernel is live; an index past its parameters gives an error.
            (unsafe { info(kernel, index, &mut offset, &mut size) } == 0).then_some(size)
        };
        let (takes, given): (Vec<_>, Vec<_>) = (
            (0..4096).map_while(size).collect(),
            values.iter().map(Vec::len).collect(),
        );
        if takes == given {
            return Ok(());
        }
        Err(Stop(
            Outcome::Rejected,
            format!("the kernel takes arguments of {takes:?} bytes, and `launch` gives {given:?}"),
        ))
    }

    fn launch(&self, code: &[u8], launch: &Launch) -> Step {
        let (name, mut kernel) = (c_text(&launch.kernel), null_mut());
        let mut contents = launch
            .args
            .iter()
            .map(|argument| argument.bytes())
            .collect::<Result<Vec<_>, _>>()
            .map_err(|problem| Stop(Outcome::Broken, problem))?;
        let [gx, gy, gz, bx, by, bz] = launch.dimensions();
        let shared = launch.shared.map_or(0, |size| size.0 as u32);
        let mut addresses = Vec::new();
        // SAFETY: the types are those of the headers, and `values` outlives the launch that points into it.
        unsafe {
            if let Some(heap) = launch.heap {
                self.check(either!(self, "cuCtxSetLimit" | "hipDeviceSetLimit", (MALLOC_HEAP_SIZE => i32, heap.0 as usize => usize)), Outcome::Rejected)?;
            }
            let module = self.load(code)?;
            let status = either!(self, "cuModuleGetFunction" | "hipModuleGetFunction", (&mut kernel => *mut Handle, module => Handle, name.as_ptr() => Text));
            self.check(status, Outcome::Rejected)
                .map_err(|Stop(outcome, error)| {
                    Stop(outcome, format!("kernel `{}`: {error}", launch.kernel))
                })?;
            if shared > 0 && !self.hip {
                self.check(call!(self.library, "cuFuncSetAttribute", (kernel => Handle, MAX_DYNAMIC_SHARED => i32, shared => u32) -> i32), Outcome::Rejected)?;
            }
            let mut values = Vec::new();
            for (argument, bytes) in launch.args.iter().zip(&contents) {
                let address = if argument.value.is_some() {
                    None
                } else {
                    Some(self.upload(bytes)?)
                };
                values.push(
                    address.map_or_else(|| bytes.clone(), |address| address.to_le_bytes().to_vec()),
                );
                addresses.push(address);
            }
            self.check_parameters(kernel, &values)?;
            let pointers: Vec<_> = values.iter().map(|value| value.as_ptr()).collect();
            let status = either!(self, "cuLaunchKernel" | "hipModuleLaunchKernel",
                (kernel => Handle, gx => u32, gy => u32, gz => u32, bx => u32, by => u32, bz => u32, shared => u32,
                 null_mut() => Handle, pointers.as_ptr() => *const *const u8, null_mut() => Handle));
            // With blocking launches the fault is reported here. Below 700, and at 701, the launch was refused.
            self.check(
                status,
                if status >= 700 && status != 701 {
                    Outcome::DeviceFault
                } else {
                    Outcome::Rejected
                },
            )?;
            self.check(
                either!(self, "cuCtxSynchronize" | "hipDeviceSynchronize", ()),
                Outcome::DeviceFault,
            )?;
        }
        for (index, (argument, address)) in launch.args.iter().zip(addresses).enumerate() {
            let Some(address) = address.filter(|_| !argument.expect.is_empty()) else {
                continue;
            };
            self.download(address, &mut contents[index])?;
            match argument.mismatch(&contents[index]) {
                Some(how) => {
                    return Err(Stop(
                        Outcome::WrongResult,
                        format!("argument {}: {how}", index + 1),
                    ));
                }
                None => println!("argument {}: every value is as expected", index + 1),
            }
        }
        Ok(())
    }
}

fn parse(launch: &str) -> Step<Launch> {
    serde_json::from_str(launch)
        .map_err(|error| Stop(Outcome::Broken, format!("--launch: {error}")))
}

pub fn run(call: &Call) -> Step {
    let device = Device::open(call)?;
    device.enter()?;
    match &call.launch {
        Some(launch) => device.launch(&call.source()?, &parse(launch)?),
        None => device.load(&call.source()?).map(drop),
    }
}

/// NVIDIA's GPUs run a kernel. AMD's, for which no code can be at hand, copy a buffer there and back.
pub fn check_health(call: &Call) -> Step {
    let device = Device::open(call)?;
    device.enter()?;
    if !device.hip {
        return device.launch(
            HEALTHY.as_bytes(),
            &parse(r#"{"kernel":"healthy","args":[{"type":"u32","expect":["42"]}]}"#)?,
        );
    }
    let mut back = [0; 4];
    device.download(device.upload(b"well")?, &mut back)?;
    if back == *b"well" {
        Ok(())
    } else {
        Err(Stop(
            Outcome::WrongResult,
            "a buffer came back changed".to_owned(),
        ))
    }
}

pub fn list(call: &Call) -> Step {
    let cuda = Device::open(call)?.library;
    let (mut count, mut gpus) = (0, Vec::new());
    // SAFETY: the types are those of cuda.h, and each buffer has the size that is passed or that the type has.
    unsafe {
        call!(cuda, "cuDeviceGetCount", (&mut count => *mut i32) -> i32);
        for index in 0..count {
            let (mut name, mut uuid, mut capability) = ([0u8; 256], [0u8; 16], [0; 2]);
            call!(cuda, "cuDeviceGetName", (name.as_mut_ptr() => *mut u8, 255 => i32, index => i32) -> i32);
            call!(cuda, "cuDeviceGetUuid_v2", (uuid.as_mut_ptr() => *mut u8, index => i32) -> i32);
            for (value, attribute) in capability.iter_mut().zip(COMPUTE_CAPABILITY) {
                call!(cuda, "cuDeviceGetAttribute", (value => *mut i32, attribute => i32, index => i32) -> i32);
            }
            let name = String::from_utf8_lossy(without_nul(&name)).into_owned();
            let groups = [
                &uuid[..4],
                &uuid[4..6],
                &uuid[6..8],
                &uuid[8..10],
                &uuid[10..],
            ]
            .map(hex::encode);
            gpus.push(Gpu {
                vendor: Vendor::Nvidia,
                id: format!(
                    "{}-{}",
                    if name.contains("MIG") { "MIG" } else { "GPU" },
                    groups.join("-")
                ),
                name,
                target: format!("sm_{}{}", capability[0], capability[1])
                    .parse()
                    .ok(),
            });
        }
    }
    println!(
        "{}",
        serde_json::to_string(&gpus).map_err(std::io::Error::from)?
    );
    Ok(())
}
