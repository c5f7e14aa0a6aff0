//! Whether an AMD GPU can run some code.
//!
//! HIP cannot be asked. Depending on its version, code for another GPU aborts it, or gets the
//! status of damaged code.

use super::{Library, Step, Stop};
use crate::base::pattern;
use crate::model::{Outcome, Target, Vendor};

/// Each generic target, and how the names of the GPUs that run it start.
const GENERIC_TARGETS: [(&str, &[&str]); 6] = [
    (
        "gfx9-generic",
        &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"],
    ),
    ("gfx9-4-generic", &["gfx94", "gfx95"]),
    ("gfx10-1-generic", &["gfx101"]),
    ("gfx10-3-generic", &["gfx103"]),
    ("gfx11-generic", &["gfx11"]),
    ("gfx12-generic", &["gfx120"]),
];
/// Several times the size of any `hipDeviceProp_t`, in words so that it is aligned.
const PROPERTIES_WORDS: usize = 1024;
/// `hipDeviceProp_t` starts with the product's name.
const PRODUCT_NAME_BYTES: usize = 256;

/// Fails if the code is only for other GPUs than the first. `compiled_for` counts where the code
/// does not say, as when it is compressed. Where either side is unknown, HIP decides.
pub fn check(hip: &Library, code: &[u8], compiled_for: &Target) -> Step {
    let text = String::from_utf8_lossy(code);
    // HIP compiles SPIR-V for whichever GPU it has.
    if text.contains("amdgcnspirv") {
        return Ok(());
    }
    let mut targets = targets_named_in(&text);
    if targets.is_empty() && compiled_for.vendor() == Some(Vendor::Amd) {
        targets.push(compiled_for.clone());
    }

    let (Some(first), Some(gpu)) = (targets.first(), target_of_gpu(hip)) else {
        return Ok(());
    };
    if targets.iter().any(|target| runs_on(target, &gpu)) {
        return Ok(());
    }
    let message = format!("no device for this target: the code is for {first}, the GPU is {gpu}");
    Err(Stop(Outcome::Unsupported, message))
}

/// A code object names its target in its metadata, and a bundle names that of each of its entries.
fn targets_named_in(code: &str) -> Vec<Target> {
    let full_name = pattern!(
        r"amdgcn-amd-amdhsa--(gfx(?:[0-9-]+generic|[0-9a-f]+)(?::(?:sramecc|xnack)[+-])*)"
    );
    let found = full_name.captures_iter(code);
    found.filter_map(|groups| groups[1].parse().ok()).collect()
}

/// The place of `gcnArchName` in `hipDeviceProp_t` depends on HIP's version, so it is searched for.
fn target_of_gpu(hip: &Library) -> Option<Target> {
    type GetProperties = unsafe extern "C" fn(*mut u64, i32) -> i32;

    let mut properties = [0u64; PROPERTIES_WORDS];
    // SAFETY: the type is that of hip_runtime_api.h, and the buffer has room for the structure.
    let status = unsafe {
        let from_hip_6 = hip.symbol::<GetProperties>("hipGetDevicePropertiesR0600");
        let function = from_hip_6.or_else(|_| hip.symbol("hipGetDeviceProperties"));
        function.ok()?(properties.as_mut_ptr(), 0)
    };
    if status != 0 {
        return None;
    }

    let bytes = properties.map(u64::to_ne_bytes).concat();
    let text = String::from_utf8_lossy(&bytes[PRODUCT_NAME_BYTES..]);
    let name = pattern!(r"gfx[0-9a-f]+(:[a-z]+[+-])*").find(&text)?;
    name.as_str().parse().ok()
}

/// A feature that the code leaves out may be on or off. One that it gives must be as on the GPU.
fn runs_on(code: &Target, gpu: &Target) -> bool {
    let mut features = code.name().split(':').skip(1);
    let has_features = features.all(|feature| gpu.name().contains(feature));
    has_features && is_model_of(code.cpu(), gpu.cpu())
}

fn is_model_of(code: &str, gpu: &str) -> bool {
    for (generic, starts) in GENERIC_TARGETS {
        if generic == code {
            return starts.iter().any(|start| gpu.starts_with(start));
        }
    }
    // A generic target that is newer than the table is left to HIP.
    code == gpu || code.ends_with("-generic")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_runs_on_its_own_model_with_the_features_that_it_gives() {
        for (code, gpu, expected) in [
            ("gfx90a", "gfx90a:sramecc+:xnack-", true),
            ("gfx90a:xnack-", "gfx90a:sramecc+:xnack-", true),
            ("gfx90a:xnack+", "gfx90a:sramecc+:xnack-", false),
            ("gfx90a", "gfx942:sramecc+:xnack-", false),
            ("gfx9-4-generic:xnack-", "gfx950:sramecc+:xnack-", true),
            ("gfx9-generic", "gfx90a", false),
            ("gfx11-generic", "gfx1151", true),
            ("gfx11-generic", "gfx1030", false),
            ("gfx13-generic", "gfx1300", true),
        ] {
            let runs = runs_on(&code.parse().unwrap(), &gpu.parse().unwrap());
            assert_eq!(runs, expected, "{code} on {gpu}");
        }
    }
}
