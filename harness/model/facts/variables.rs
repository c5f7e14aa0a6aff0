//! Which variables' values a run records.
//!
//! Every name is recorded. A value is recorded if the variable is known to steer compilers, loaders
//! or drivers, if it is a switch or a small number, or if the matrix asks for it. Any other value
//! becomes a short digest, which is enough to tell that two differ. Nothing is kept of a secret.

use std::collections::BTreeMap;

use crate::base::{environment, secrets};

pub const SECRET: &str = "<secret>";
const WITHHELD: &str = "<withheld ";

/// The variables that steer compilers, loaders or drivers. `*` stands for any text.
const STEERING: &str = "\
    CI PATH HOME TMPDIR LANG LANGUAGE LC_* TZ SHELL XDG_CACHE_HOME \
    LD_* GLIBC_TUNABLES MALLOC_* *SAN_OPTIONS OMP_* SOURCE_DATE_EPOCH \
    CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH \
    COMPILER_PATH GCC_* \
    LLVM_* CLANG_* CCC_OVERRIDE_OPTIONS FORCE_CLANG_DIAGNOSTICS_CRASH FILECHECK_OPTS \
    CUDA* NVCC_* NVIDIA_* NVRTC_* PTXAS_* \
    HIP_* HIPCC_* HIPRTC_* HSA_* ROCM_* ROCR_* ROC_* AMD_* AMDGPU_* GPU_* DEVICE_LIB_PATH \
    JULIA_* PYTHONPATH PYTHONHOME PYTHONHASHSEED PYTHONMALLOC TRITON_* \
    ONEAPI_* SYCL_* ZE_* NEO_* IGC_* OCL_*";

/// The variables that differ between any two jobs.
const NOISE: &str = "\
    _ PWD OLDPWD SHLVL HOSTNAME HOST USER LOGNAME MAIL LS_COLORS COLUMNS LINES WINDOWID DISPLAY \
    SSH_* TMUX* STY TERM_SESSION_ID XDG_SESSION_* XDG_RUNTIME_DIR DBUS_* INVOCATION_ID \
    JOURNAL_STREAM \
    *_PID *_JOB_ID *_BUILD_ID *_RUN_ID *_SESSION_ID BUILD_ID BUILD_NUMBER JOB_ID CONTAINER_NAME \
    BUILDKITE_* GITHUB_* RUNNER_* ACTIONS_* CI_* SLURM* CROSSPROBE_* NEXTEST_* \
    PYTEST_CURRENT_TEST";

fn matches_pattern(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name
            .strip_prefix(start)
            .is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}

fn is_listed(patterns: &str, name: &str) -> bool {
    let mut patterns = patterns.split_whitespace();
    patterns.any(|pattern| matches_pattern(pattern, name))
}

/// Whether the variable is known to steer compilers, loaders or drivers.
pub fn steers(name: &str) -> bool {
    is_listed(STEERING, name)
}

pub fn is_noise(name: &str) -> bool {
    // Programs read GITHUB_ACTIONS as they read CI, to behave differently there.
    name != "GITHUB_ACTIONS" && !steers(name) && is_listed(NOISE, name)
}

/// Whether a recorded value is the variable's real one.
pub fn is_real(recorded: &str) -> bool {
    recorded != SECRET && !recorded.starts_with(WITHHELD) && !recorded.contains(secrets::MASK)
}

/// How a value that the run does not keep is written.
pub fn withheld(name: &str, value: &str) -> String {
    let hash = blake3::hash(format!("{name}={value}").as_bytes()).to_hex();

    // Countless values share so short a digest. It shows that two values differ, but cannot confirm
    // a guess at a long one.
    format!("{WITHHELD}{}>", &hash[..6])
}

/// `requested` holds the patterns of the matrix's `record` key.
fn as_recorded(name: &str, value: &str, requested: &[String]) -> String {
    if secrets::is_secret(name, value) {
        return SECRET.to_owned();
    }

    let is_small_number = value.len() <= 5 && value.parse::<i32>().is_ok();
    let is_harmless = value.is_empty() || is_small_number || secrets::is_switch(value);
    let is_requested = requested
        .iter()
        .any(|pattern| matches_pattern(pattern, name));
    if is_harmless || is_requested || steers(name) {
        value.to_owned()
    } else {
        withheld(name, value)
    }
}

/// This process's variables, as a run records them.
pub fn recorded(requested: &[String]) -> BTreeMap<String, String> {
    let mask = secrets::mask();

    let mut variables = BTreeMap::new();
    for (name, value) in environment::variables() {
        let recorded = as_recorded(&name, &value, requested);

        // A value that contains a secret, such as a command line, must not even leave a digest.
        let digests_a_secret = recorded.starts_with(WITHHELD) && mask.text(&value) != value;
        if digests_a_secret {
            variables.insert(name, SECRET.to_owned());
        } else {
            variables.insert(name, mask.text(&recorded).into_owned());
        }
    }
    variables
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_telling_and_harmless_values_are_kept() {
        let kept = |name, value| as_recorded(name, value, &["MY_*".to_owned()]);
        assert_eq!(kept("NVCC_APPEND_FLAGS", "-std=c++20"), "-std=c++20");
        assert_eq!(kept("WHATEVER", "1"), "1");
        assert_eq!(kept("WHATEVER", "True"), "True");
        assert_eq!(kept("MY_MODE", "turbo"), "turbo");
        assert_eq!(kept("CUDA_API_TOKEN", "1"), SECRET);
        assert_eq!(
            kept("JULIA_PKG_SERVER", "https://me:pw@example.org"),
            SECRET
        );
        assert!(!is_real(&kept("WHATEVER", "turbo")));
        assert!(!is_real(&kept("WHATEVER", "123456789")));
        assert_ne!(kept("WHATEVER", "turbo"), kept("WHATEVER", "slow"));
    }
}
