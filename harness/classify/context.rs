//! What a log tells about where it was made: the CI system, compilers, packages and variables.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::base::pattern;

/// How many toolchains, packages or variables are kept.
const MAX_ENTRIES: usize = 2000;
/// A longer line is not looked at.
const MAX_LINE_BYTES: usize = 16 << 10;

#[derive(Debug, Default, Serialize)]
pub struct Context {
    pub ci: Option<&'static str>,
    /// Specs such as `cuda@12.9.86`.
    pub toolchains: BTreeSet<String>,
    pub packages: BTreeMap<String, String>,
    /// As the log shows them, until [`super::log::Reading::masked`] hides what may be secret.
    pub env: BTreeMap<String, String>,
    /// The last line was the heading of a list of variables, or one of them.
    #[serde(skip)]
    is_in_variables: bool,
}

impl Context {
    /// Whether the line can tell anything. This is much cheaper than cleaning and reading it.
    pub(super) fn wants(&self, raw: &str) -> bool {
        let sign = pattern!(concat!(
            r"[Vv]ersion|identification|Cuda comp|[Ii]nstalled|satisfied| v[0-9]|[a-z0-9]==[0-9]",
            r"|[A-Z0-9_]=|env:|Environment:|/(?:cuda-|rocm-|julia/|stdlib/v)[0-9]|(?:cc|\+\+) \(",
            r"|##\[|_bk;t=|~~~ |gitlab-runner|\[Pipeline\]"
        ));
        raw.len() <= MAX_LINE_BYTES && (self.is_in_variables || sign.is_match(raw))
    }

    /// `text` is the cleaned form of `raw`.
    pub(super) fn read(&mut self, raw: &str, text: &str) {
        self.ci = self.ci.or_else(|| ci_system(raw, text));
        self.read_variable(text);
        self.read_toolchains(text);
        self.read_packages(text);
    }

    /// The first toolchain of a family.
    pub fn toolchain(&self, family: &str) -> Option<&str> {
        let prefix = format!("{family}@");
        let mut specs = self.toolchains.iter().map(String::as_str);
        specs.find(|spec| spec.starts_with(&prefix))
    }

    fn read_variable(&mut self, text: &str) {
        // GitHub Actions lists a step's variables, and so does Julia's `versioninfo()`.
        let listed = pattern!("^([A-Za-z_][A-Za-z0-9_]*)(?::| =)(?: (.*))?$");
        let assigned = pattern!(concat!(
            r"^(?:[+$]+ )?(?:export |declare -x )?([A-Z_][A-Z0-9_]*)=",
            r#"(?:"([^"]*)"|'([^']*)'|([^ "'$`]*))$"#
        ));

        let is_heading = text == "env:" || text == "Environment:";
        let parts = if self.is_in_variables && !is_heading {
            listed.captures(text)
        } else {
            None
        };
        self.is_in_variables = is_heading || parts.is_some();

        if let Some(parts) = parts.or_else(|| assigned.captures(text)) {
            let value = parts.iter().skip(2).flatten().next();
            let value = value.map_or("", |value| value.as_str());
            insert(&mut self.env, &parts[1], value);
        }
    }

    fn read_toolchains(&mut self, text: &str) {
        #[rustfmt::skip]
        let signs = [
            ("cuda", pattern!(r#"(?:compiler identification is NVIDIA |^Cuda compilation tools, release [0-9.]+, V|Found CUDAToolkit: .*\(found (?:suitable )?version "|/cuda-)([0-9]+\.[0-9]+(?:\.[0-9]+)?)(?:[/" ]|$)"#)),
            ("rocm", pattern!(r"(?:/rocm-|^AMD clang version .* roc-)([0-9]+\.[0-9]+\.[0-9]+)")),
            ("rocm", pattern!(r"^HIP version ?: ([0-9]+\.[0-9]+)\.")),
            ("llvm", pattern!(r"(?:^(?:(?:Ubuntu|Debian|Homebrew) )?(?:clang|LLVM) version |The (?:C|CXX|CUDA) compiler identification is Clang )([0-9]+\.[0-9]+\.[0-9]+)")),
            ("gcc", pattern!(r"(?:compiler (?:identification is )?GNU |^gcc version |^(?:gcc|g\+\+|cc|c\+\+) \([^()]*\) )([0-9]+\.[0-9]+\.[0-9]+)")),
            ("julia", pattern!(r"(?:^[Jj]ulia [Vv]ersion |/hostedtoolcache/julia/|/julia/stdlib/v)([0-9]+\.[0-9]+(?:\.[0-9]+)?)")),
        ];
        for (family, sign) in signs {
            if let Some(parts) = sign.captures(text) {
                self.add_toolchain(format!("{family}@{}", &parts[1]));
            }
        }
    }

    /// A folder's name gives only a series. The whole version takes its place.
    fn add_toolchain(&mut self, spec: String) {
        let is_within = |version: &str, series: &str| {
            let rest = version.strip_prefix(series);
            rest.is_some_and(|rest| rest.starts_with('.'))
        };
        let is_known_better = self.toolchains.iter().any(|known| is_within(known, &spec));
        if is_known_better || self.toolchains.len() == MAX_ENTRIES {
            return;
        }
        self.toolchains.retain(|known| !is_within(&spec, known));
        self.toolchains.insert(spec);
    }

    fn read_packages(&mut self, text: &str) {
        if let Some(list) = text.strip_prefix("Successfully installed ") {
            for word in list.split(' ') {
                if let Some(parts) = pattern!("^([A-Za-z0-9_.-]+)-([0-9][^-]*)$").captures(word) {
                    insert(&mut self.packages, &parts[1], &parts[2]);
                }
            }
            return;
        }

        let forms = [
            // Julia's Pkg, for what is there, is added, or is changed to another version.
            pattern!(r"^(?:[⌃⌅→] *)?\[[0-9a-f]{8}\] (?:[+↑↓~] )?([^ ]+) (?:.* ⇒ )?v([0-9][^ ]*)"),
            // pip and uv.
            pattern!(r"^Requirement already satisfied: ([A-Za-z0-9_.-]+).* \(([0-9][^ ()]*)\)$"),
            pattern!(r"^\+ ([A-Za-z0-9_.-]+)==([0-9][^ ]*)$"),
        ];
        if let Some(parts) = forms.iter().find_map(|form| form.captures(text)) {
            insert(&mut self.packages, &parts[1], &parts[2]);
        }
    }
}

/// A later value replaces an earlier one, as it did in the job.
fn insert(map: &mut BTreeMap<String, String>, name: &str, value: &str) {
    if map.len() < MAX_ENTRIES || map.contains_key(name) {
        map.insert(name.to_owned(), value.to_owned());
    }
}

fn ci_system(raw: &str, text: &str) -> Option<&'static str> {
    let buildkite = pattern!("^~~~ (?:Preparing|Running) ");
    if raw.contains("\x1b_bk;t=") || buildkite.is_match(text) {
        Some("buildkite")
    } else if text.starts_with("##[section]Starting: ") {
        Some("azure")
    } else if text.starts_with("Current runner version: ")
        || text.starts_with("##[group]Run ")
        || raw.contains("##[error]Process completed with exit code")
    {
        Some("github")
    } else if text.starts_with("Running with gitlab-runner ") {
        Some("gitlab")
    } else if text.starts_with("[Pipeline] ") {
        Some("jenkins")
    } else {
        None
    }
}
