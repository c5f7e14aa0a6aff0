//! The features that a test's conditions can ask for.
//!
//! Those of the machine are known when a matrix is read. Those of an LLVM build are known only once
//! it is installed. Any other feature is absent, as in a lit that was not configured with it.

use std::env::consts::ARCH;

use regex::Regex;

use crate::base::pattern;

pub const ASSERTS: &str = "asserts";
const DEBUG: &str = "debug";
const TARGET_SUFFIX: &str = "-registered-target";

/// What LLVM's configuration gives to every native build on a 64-bit Linux machine.
const OF_LINUX: &str = "can-execute debug_frame default_triple host-byteorder-little-endian \
    llvm-64-bits native object-emission shell system-linux unix-sockets";

/// The architectures that llc lists under another name than their back end's.
const BACK_ENDS: [(&str, &str); 7] = [
    ("amdgcn", "amdgpu"),
    ("dxil", "directx"),
    ("loongarch64", "loongarch"),
    ("ppc64", "powerpc"),
    ("riscv64", "riscv"),
    ("spirv64", "spirv"),
    ("wasm32", "webassembly"),
];

pub struct Features(Vec<String>);

impl Features {
    pub fn of_machine() -> Self {
        let mut names: Vec<String> = OF_LINUX.split(' ').map(str::to_owned).collect();
        names.push(format!("{ARCH}-linux"));
        names.push(format!("target-{ARCH}"));
        names.push(format!("target={ARCH}-unknown-linux-gnu"));
        names.push(format!("host={ARCH}-unknown-linux-gnu"));
        Self(names)
    }

    /// The machine's features, and those of the build whose `llc --version` printed this.
    pub fn of_build(version: &str) -> Self {
        let mut names = Self::of_machine().0;
        if version.contains("with assertions") {
            names.push(ASSERTS.to_owned());
        }
        if version.contains("DEBUG build") {
            names.push(DEBUG.to_owned());
        }

        for listed in pattern!(r"(?m)^ +(\S+) +- ").captures_iter(version) {
            let architecture = &listed[1];
            let renamed = BACK_ENDS.iter().find(|(name, _)| *name == architecture);
            let back_end = renamed.map_or(architecture, |(_, back_end)| back_end);
            names.push(format!("{back_end}{TARGET_SUFFIX}"));
        }
        Self(names)
    }

    /// Whether one of them has this name, in which `{{...}}` is a regular expression.
    pub fn has(&self, name: &str) -> bool {
        if !name.contains("{{") {
            return self.0.iter().any(|own| own == name);
        }
        name_as_regex(name).is_ok_and(|regex| self.0.iter().any(|own| regex.is_match(own)))
    }
}

/// Whether the feature differs from one build of LLVM to another.
pub fn depends_on_build(name: &str) -> bool {
    name == ASSERTS || name == DEBUG || is_back_end(name)
}

pub fn is_back_end(name: &str) -> bool {
    name.ends_with(TARGET_SUFFIX)
}

fn name_as_regex(name: &str) -> Result<Regex, regex::Error> {
    let mut expression = String::new();
    for part in pattern!(r"\{\{(.+?)\}\}|.").captures_iter(name) {
        match part.get(1) {
            Some(inner) => expression += &format!("(?:{})", inner.as_str()),
            None => expression += &regex::escape(&part[0]),
        }
    }
    Regex::new(&format!("^{expression}$"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_has_the_back_ends_that_llc_lists() {
        let version = [
            "  Optimized build with assertions.",
            "  Registered Targets:",
            "    amdgcn      - AMD GCN GPUs",
            "    nvptx       - NVIDIA PTX 32-bit",
        ];
        let features = Features::of_build(&version.join("\n"));

        for name in [
            "asserts",
            "amdgpu-registered-target",
            "{{nvptx|spirv}}-registered-target",
            "target={{.*}}-linux{{.*}}",
        ] {
            assert!(features.has(name), "{name}");
        }
        for name in ["debug", "spirv-registered-target", "target={{.*}}-aix"] {
            assert!(!features.has(name), "{name}");
        }
    }
}
