//! Loading and running a kernel, through the CUDA driver or the HIP runtime, which mirrors it.

use std::ptr::{null, null_mut};

use super::{
    Call, Handle, Library, Step, Stop, Text, amd_target, c_text, print_log, text_at, without_nul,
};
use crate::model::launch::Launch;
use crate::model::{Outcome, Vendor};
use crate::worker::gpu::Gpu;

const MALLOC_HEAP_SIZE: i32 = 2;
const JIT_ERROR_LOG: [i32; 2] = [5, 6];
const COMPUTE_CAPABILITY: [i32; 2] = [75, 76];
const MAX_DYNAMIC_SHARED: i32 = 8;
const HEALTH_KERNEL: &str = "\
.version 6.0
.target sm_50
.address_size 64
.visible .entry healthy(.param .u64 out) {
.reg .b64 %rd;
ld.param.u64 %rd, [out];
st.u32 [%rd], 42;
ret;
}
";
const HEALTH_LAUNCH: &str = r#"{"kernel":"healthy","args":[{"type":"u32","expect":["42"]}]}"#;

// The two interfaces number these statuses alike.
const SUCCESS: i32 = 0;
const OUT_OF_MEMORY: i32 = 2;
const STUB_LIBRARY: i32 = 34;
const NO_DEVICE: i32 = 100;
const INVALID_DEVICE: i32 = 101;
const NO_BINARY_FOR_GPU: i32 = 209;
const JIT_COMPILER_NOT_FOUND: i32 = 221;
const ILLEGAL_ADDRESS: i32 = 700;
const LAUNCH_OUT_OF_RESOURCES: i32 = 701;
const DRIVER_MISMATCH: i32 = 803;
const COMPAT_NOT_SUPPORTED: i32 = 804;

struct Device {
    library: Library,
    hip: bool,
}

/// Calls a function that both interfaces have, by CUDA's name or HIP's, and returns its status.
macro_rules! either {
    ($device:expr, $cuda:literal | $hip:literal, $arguments:tt) => {
        call!($device.library, if $device.hip { $hip } else { $cuda }, $arguments -> i32)
    };
}

impl Device {
    fn open(call: &Call) -> Step<Self> {
        let hip = call.library.to_string_lossy().contains("amdhip");
        let library = match Library::open(&call.library) {
            Ok(library) => library,
            Err(stop) if call.library.is_absolute() => return Err(stop),
            Err(_) => {
                let message = format!("no device: {} is not installed", call.library.display());
                return Err(Stop(Outcome::Unsupported, message));
            }
        };
        let device = Self { library, hip };

        let mut count = 0;
        // SAFETY: the types are those of cuda.h and hip_runtime_api.h.
        unsafe {
            let status = either!(device, "cuInit" | "hipInit", (0 => u32));
            device.check(status, Outcome::Broken)?;
            let status = either!(device, "cuDeviceGetCount" | "hipGetDeviceCount", (
                &mut count => *mut i32
            ));
            device.check(status, Outcome::Broken)?;
        }
        if count == 0 {
            return Err(Stop(Outcome::Unsupported, "no device".to_owned()));
        }
        Ok(device)
    }

    /// Fails unless the status is success. `otherwise` is the outcome of an ordinary error.
    fn check(&self, status: i32, otherwise: Outcome) -> Step {
        if status == SUCCESS {
            return Ok(());
        }

        let error = format!("{} ({status})", self.error_name(status)?);
        Err(match status {
            STUB_LIBRARY | NO_DEVICE | INVALID_DEVICE => {
                Stop(Outcome::Unsupported, format!("no device: {error}"))
            }
            NO_BINARY_FOR_GPU => Stop(
                Outcome::Unsupported,
                format!("no device for this target: {error}"),
            ),
            OUT_OF_MEMORY => Stop(Outcome::OutOfMemory, error),
            JIT_COMPILER_NOT_FOUND | DRIVER_MISMATCH | COMPAT_NOT_SUPPORTED => {
                Stop(Outcome::Broken, error)
            }
            _ => Stop(otherwise, error),
        })
    }

    fn error_name(&self, status: i32) -> Step<String> {
        let mut name = null();
        // SAFETY: the types are those of the headers, and the names are static strings.
        unsafe {
            if self.hip {
                name = call!(self.library, "hipGetErrorName", (status => i32) -> Text);
            } else {
                call!(self.library, "cuGetErrorName", (
                    status => i32, &mut name => *mut Text
                ) -> i32);
            }
            Ok(text_at(name))
        }
    }

    fn enter_context(&self) -> Step {
        // HIP has a context already.
        if self.hip {
            return Ok(());
        }

        let mut context = null_mut();
        // SAFETY: the types are those of cuda.h.
        unsafe {
            let status = call!(self.library, "cuDevicePrimaryCtxRetain", (
                &mut context => *mut Handle, 0 => i32
            ) -> i32);
            self.check(status, Outcome::Broken)?;
            let status = call!(self.library, "cuCtxSetCurrent", (context => Handle) -> i32);
            self.check(status, Outcome::Broken)
        }
    }

    fn load(&self, code: &[u8]) -> Step<Handle> {
        // An ELF file's type is at offset 16, and 1 is a relocatable object.
        if self.hip && code.starts_with(b"\x7fELF") && code.get(16) == Some(&1) {
            return Err(Stop(
                Outcome::Unsupported,
                "HIP loads only linked code; use the tool comgr, or add an ld.lld step".to_owned(),
            ));
        }

        let code = [code, &[0]].concat();
        let mut module = null_mut();
        let mut log = vec![0u8; 1 << 16];
        let mut values = [log.as_mut_ptr() as usize, log.len() - 1];
        let count = if self.hip { 0 } else { 2 };
        // SAFETY: the types are those of the headers; the code ends in a NUL, as PTX must.
        let status = unsafe {
            either!(self, "cuModuleLoadDataEx" | "hipModuleLoadDataEx", (
                &mut module => *mut Handle,
                code.as_ptr() => *const u8,
                count => u32,
                JIT_ERROR_LOG.as_ptr() => *const i32,
                values.as_mut_ptr() => *mut usize
            ))
        };
        print_log(&log);
        self.check(status, Outcome::Rejected)?;
        Ok(module)
    }

    /// A new buffer on the device, with these bytes in it.
    fn upload(&self, bytes: &[u8]) -> Step<u64> {
        let mut address = 0u64;
        // SAFETY: the types are those of the headers, and the copy is of the allocation's size.
        unsafe {
            let status = either!(self, "cuMemAlloc_v2" | "hipMalloc", (
                &mut address => *mut u64, bytes.len() => usize
            ));
            self.check(status, Outcome::Broken)?;
            let status = either!(self, "cuMemcpyHtoD_v2" | "hipMemcpyHtoD", (
                address => u64, bytes.as_ptr() => *const u8, bytes.len() => usize
            ));
            self.check(status, Outcome::Broken)?;
        }
        Ok(address)
    }

    fn download(&self, address: u64, bytes: &mut [u8]) -> Step {
        // SAFETY: the types are those of the headers, and `bytes` is as long as the copy.
        let status = unsafe {
            either!(self, "cuMemcpyDtoH_v2" | "hipMemcpyDtoH", (
                bytes.as_mut_ptr() => *mut u8, address => u64, bytes.len() => usize
            ))
        };
        self.check(status, Outcome::DeviceFault)
    }

    /// A wrong number or size of arguments is undefined behaviour, which would be taken for a bug
    /// in the compiler.
    fn check_parameters(&self, kernel: Handle, values: &[Vec<u8>]) -> Step {
        type Info = unsafe extern "C" fn(Handle, usize, *mut usize, *mut usize) -> i32;
        // SAFETY: the type is that of cuda.h, from CUDA 12.4 on.
        let Ok(info) = (unsafe { self.library.symbol::<Info>("cuFuncGetParamInfo") }) else {
            return Ok(());
        };

        let mut takes = Vec::new();
        for index in 0..4096 {
            let mut offset = 0;
            let mut size = 0;
            // SAFETY: the kernel is live, and an index past its parameters gives an error.
            if unsafe { info(kernel, index, &mut offset, &mut size) } != SUCCESS {
                break;
            }
            takes.push(size);
        }

        let given: Vec<_> = values.iter().map(Vec::len).collect();
        if takes == given {
            return Ok(());
        }
        Err(Stop(
            Outcome::Rejected,
            format!("the kernel takes arguments of {takes:?} bytes, and `launch` gives {given:?}"),
        ))
    }

    /// Runs the kernel, and compares its buffers with what `launch` expects.
    fn launch(&self, code: &[u8], launch: &Launch) -> Step {
        let mut contents = Vec::new();
        for argument in &launch.args {
            let bytes = argument.bytes();
            contents.push(bytes.map_err(|problem| Stop(Outcome::Broken, problem.to_string()))?);
        }
        let kernel = self.load_kernel(code, launch)?;

        // A value is passed as it is, and a buffer by its address on the device.
        let mut values = Vec::new();
        let mut buffers = Vec::new();
        for (index, (argument, bytes)) in launch.args.iter().zip(contents).enumerate() {
            if argument.value.is_some() {
                values.push(bytes);
            } else {
                let address = self.upload(&bytes)?;
                values.push(address.to_le_bytes().to_vec());
                buffers.push((index, address, bytes));
            }
        }
        self.check_parameters(kernel, &values)?;
        self.run_kernel(kernel, launch, &values)?;

        for (index, address, mut bytes) in buffers {
            let argument = &launch.args[index];
            if argument.expect.is_empty() {
                continue;
            }
            self.download(address, &mut bytes)?;
            if let Some(mismatch) = argument.mismatch(&bytes) {
                let message = format!("argument {}: {mismatch}", index + 1);
                return Err(Stop(Outcome::WrongResult, message));
            }
            println!("argument {}: every value is as expected", index + 1);
        }
        Ok(())
    }

    /// Finds the kernel in the code, and gives it the heap and the shared memory that it asks for.
    fn load_kernel(&self, code: &[u8], launch: &Launch) -> Step<Handle> {
        let name = c_text(&launch.kernel);
        let shared = shared_bytes(launch);
        let mut kernel = null_mut();
        // SAFETY: the types are those of the headers, and each handle comes from the driver.
        unsafe {
            if let Some(heap) = launch.heap {
                let status = either!(self, "cuCtxSetLimit" | "hipDeviceSetLimit", (
                    MALLOC_HEAP_SIZE => i32, heap.0 as usize => usize
                ));
                self.check(status, Outcome::Rejected)?;
            }

            let module = self.load(code)?;
            let status = either!(self, "cuModuleGetFunction" | "hipModuleGetFunction", (
                &mut kernel => *mut Handle, module => Handle, name.as_ptr() => Text
            ));
            if let Err(Stop(outcome, error)) = self.check(status, Outcome::Rejected) {
                let message = format!("kernel `{}`: {error}", launch.kernel);
                return Err(Stop(outcome, message));
            }

            if shared > 0 && !self.hip {
                let status = call!(self.library, "cuFuncSetAttribute", (
                    kernel => Handle, MAX_DYNAMIC_SHARED => i32, shared => u32
                ) -> i32);
                self.check(status, Outcome::Rejected)?;
            }
        }
        Ok(kernel)
    }

    fn run_kernel(&self, kernel: Handle, launch: &Launch, values: &[Vec<u8>]) -> Step {
        let [gx, gy, gz, bx, by, bz] = launch.dimensions();
        let shared = shared_bytes(launch);
        let pointers: Vec<_> = values.iter().map(|value| value.as_ptr()).collect();
        // SAFETY: the types are those of the headers, and `values` outlives the launch.
        unsafe {
            let status = either!(self, "cuLaunchKernel" | "hipModuleLaunchKernel", (
                kernel => Handle,
                gx => u32,
                gy => u32,
                gz => u32,
                bx => u32,
                by => u32,
                bz => u32,
                shared => u32,
                null_mut() => Handle,
                pointers.as_ptr() => *const *const u8,
                null_mut() => Handle
            ));
            // A blocking launch reports the kernel's fault. Any other error is a refused launch.
            if status >= ILLEGAL_ADDRESS && status != LAUNCH_OUT_OF_RESOURCES {
                self.check(status, Outcome::DeviceFault)?;
            } else {
                self.check(status, Outcome::Rejected)?;
            }

            let status = either!(self, "cuCtxSynchronize" | "hipDeviceSynchronize", ());
            self.check(status, Outcome::DeviceFault)
        }
    }
}

fn shared_bytes(launch: &Launch) -> u32 {
    launch.shared.map_or(0, |size| size.0 as u32)
}

fn parse(launch: &str) -> Step<Launch> {
    serde_json::from_str(launch)
        .map_err(|error| Stop(Outcome::Broken, format!("--launch: {error}")))
}

pub fn run(call: &Call) -> Step {
    let device = Device::open(call)?;
    device.enter_context()?;

    let code = call.source()?;
    if device.hip {
        amd_target::check(&device.library, &code, &call.target)?;
    }
    if let Some(launch) = &call.launch {
        return device.launch(&code, &parse(launch)?);
    }
    device.load(&code)?;
    Ok(())
}

/// An NVIDIA GPU runs a kernel. No code fits every AMD GPU, so one of those copies a buffer there
/// and back.
pub fn check_health(call: &Call) -> Step {
    let device = Device::open(call)?;
    device.enter_context()?;
    if !device.hip {
        return device.launch(HEALTH_KERNEL.as_bytes(), &parse(HEALTH_LAUNCH)?);
    }

    let sent = *b"well";
    let mut received = [0; 4];
    let address = device.upload(&sent)?;
    device.download(address, &mut received)?;
    if received != sent {
        let message = "a buffer came back changed".to_owned();
        return Err(Stop(Outcome::WrongResult, message));
    }
    Ok(())
}

pub fn list(call: &Call) -> Step {
    let cuda = Device::open(call)?.library;
    let mut count = 0;
    // SAFETY: the type is that of cuda.h.
    unsafe { call!(cuda, "cuDeviceGetCount", (&mut count => *mut i32) -> i32) };

    let mut gpus = Vec::new();
    for index in 0..count {
        gpus.push(describe_gpu(&cuda, index)?);
    }
    let json = serde_json::to_string(&gpus).map_err(std::io::Error::from)?;
    println!("{json}");
    Ok(())
}

fn describe_gpu(cuda: &Library, index: i32) -> Step<Gpu> {
    let mut name = [0u8; 256];
    let mut uuid = [0u8; 16];
    let mut capability = [0; 2];
    // SAFETY: the types are those of cuda.h. The name has the room that is passed, and a UUID is
    // 16 bytes.
    unsafe {
        call!(cuda, "cuDeviceGetName", (
            name.as_mut_ptr() => *mut u8, 255 => i32, index => i32
        ) -> i32);
        call!(cuda, "cuDeviceGetUuid_v2", (uuid.as_mut_ptr() => *mut u8, index => i32) -> i32);
        for (value, attribute) in capability.iter_mut().zip(COMPUTE_CAPABILITY) {
            call!(cuda, "cuDeviceGetAttribute", (
                value => *mut i32, attribute => i32, index => i32
            ) -> i32);
        }
    }

    let name = String::from_utf8_lossy(without_nul(&name)).into_owned();
    let kind = if name.contains("MIG") { "MIG" } else { "GPU" };
    let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|range| hex::encode(&uuid[range]));
    let [major, minor] = capability;
    Ok(Gpu {
        vendor: Vendor::Nvidia,
        id: format!("{kind}-{}", groups.join("-")),
        name,
        target: format!("sm_{major}{minor}").parse().ok(),
    })
}
