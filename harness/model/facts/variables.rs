//! Which variables' values a run records.
//!
//! Every name is recorded. A value is, when the name is known to steer compilers, loaders or drivers, when it
//! is a switch or a small number, or when the matrix asks. Of any other the run keeps a short digest, enough
//! to tell that two differ. Of a secret it keeps nothing.

use std::collections::BTreeMap;

use crate::base::environment;
use crate::base::secrets::{self};

pub const SECRET: &str = "<secret>";
const WITHHELD: &str = "<withheld ";

/// `*` stands for any text.
const STEERING: &str = "CI PATH HOME TMPDIR LANG LANGUAGE LC_* TZ SHELL XDG_CACHE_HOME \
    LD_* GLIBC_TUNABLES MALLOC_* *SAN_OPTIONS OMP_* SOURCE_DATE_EPOCH \
    CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH COMPILER_PATH GCC_* \
    LLVM_* CLANG_* CCC_OVERRIDE_OPTIONS FORCE_CLANG_DIAGNOSTICS_CRASH FILECHECK_OPTS \
    CUDA* NVCC_* NVIDIA_* NVRTC_* PTXAS_* \
    HIP_* HIPCC_* HIPRTC_* HSA_* ROCM_* ROCR_* ROC_* AMD_* AMDGPU_* GPU_* DEVICE_LIB_PATH \
    JULIA_* PYTHONPATH PYTHONHOME PYTHONHASHSEED PYTHONMALLOC TRITON_* \
    ONEAPI_* SYCL_* ZE_* NEO_* IGC_* OCL_*";

const NOISE: &str = "_ PWD OLDPWD SHLVL HOSTNAME HOST USER LOGNAME MAIL LS_COLORS COLUMNS LINES WINDOWID DISPLAY \
    SSH_* TMUX* STY TERM_SESSION_ID XDG_SESSION_* XDG_RUNTIME_DIR DBUS_* INVOCATION_ID JOURNAL_STREAM \
    *_PID *_JOB_ID *_BUILD_ID *_RUN_ID *_SESSION_ID BUILD_ID BUILD_NUMBER JOB_ID CONTAINER_NAME \
    BUILDKITE_* GITHUB_* RUNNER_* ACTIONS_* CI_* SLURM* CROSSPROBE_* NEXTEST_* PYTEST_CURRENT_TEST";

fn fits(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name
            .strip_prefix(start)
            .is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}

/// Whether the variable is known to steer compilers, loaders or drivers.
pub fn steers(name: &str) -> bool {
    STEERING
        .split_whitespace()
        .any(|pattern| fits(pattern, name))
}

pub fn is_noise(name: &str) -> bool {
    name != "GITHUB_ACTIONS"
        && !steers(name)
        && NOISE.split_whitespace().any(|pattern| fits(pattern, name))
}

/// Whether a recorded value is the variable's real one.
pub fn is_real(recorded: &str) -> bool {
    recorded != SECRET && !recorded.starts_with(WITHHELD) && !recorded.contains(secrets::MASK)
}

/// How a value that the run does not keep is written.
pub fn withheld(name: &str, value: &str) -> String {
    // So short that countless values share it: it shows a difference, and cannot confirm a guess at a long one.
    format!(
        "{WITHHELD}{}>",
        &blake3::hash(format!("{name}={value}").as_bytes()).to_hex()[..6]
    )
}

fn as_recorded(name: &str, value: &str, asked: &[String]) -> String {
    let is_small = value.len() <= 5 && value.parse::<i32>().is_ok();
    if secrets::is_secret(name, value) {
        SECRET.to_owned()
    } else if value.is_empty()
        || is_small
        || secrets::is_switch(value)
        || steers(name)
        || asked.iter().any(|pattern| fits(pattern, name))
    {
        value.to_owned()
    } else {
        withheld(name, value)
    }
}

pub fn recorded(asked: &[String]) -> BTreeMap<String, String> {
    let mask = crate::base::secrets::mask();
    // A variable that merely holds a secret's text, such as a command line, is as secret as it.
    let entry = |(name, value): (String, String)| {
        let recorded = as_recorded(&name, &value, asked);
        let holds_secret = recorded.starts_with(WITHHELD) && mask.text(&value) != value;
        (
            name,
            if holds_secret {
                SECRET.to_owned()
            } else {
                mask.text(&recorded).into_owned()
            },
        )
    };
    environment::variables().map(entry).collect()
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
        assert!(!is_real(&kept("WHATEVER", "turbo")) && !is_real(&kept("WHATEVER", "123456789")));
        assert_ne!(kept("WHATEVER", "turbo"), kept("WHATEVER", "slow"));
    }
}
