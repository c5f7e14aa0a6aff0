//! The other files that a source reads, as far as its text shows them.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::base::{glob, pattern};
use crate::model::probe;

/// Modules that come with Python. Any other may change with nothing here to show it.
const STANDARD: &str = "__future__ argparse array collections contextlib ctypes dataclasses enum faulthandler functools \
    glob hashlib io itertools json math mmap os pathlib platform random re resource shlex shutil signal string struct \
    subprocess sys tempfile textwrap threading time traceback typing unittest";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    /// Anything that goes through the preprocessor.
    C,
    Julia,
    Python,
    Shell,
    /// LLVM's IR and PTX as text, which read no other file.
    Assembly,
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        Some(match probe::kind(path).as_str() {
            "cu" | "hip" | "cl" | "c" | "cc" | "cpp" | "cxx" | "h" | "hh" | "hpp" | "cuh"
            | "inc" | "inl" => Self::C,
            "jl" => Self::Julia,
            "py" => Self::Python,
            "sh" | "bash" => Self::Shell,
            "ll" | "mir" | "ptx" => Self::Assembly,
            _ => return None,
        })
    }

    /// It is run, and so can read variables and start programs.
    pub fn runs(self) -> bool {
        matches!(self, Self::Julia | Self::Python | Self::Shell)
    }
}

#[derive(Debug, Default)]
pub struct Includes {
    pub files: Vec<PathBuf>,
    /// It also reads something whose name it computes, or a package from elsewhere.
    pub has_more: bool,
}

/// Looks for each name beside the file, and then in `folders`.
pub fn scan(path: &Path, source: &str, folders: &[PathBuf]) -> Includes {
    let find = |name: &str| {
        let places = path
            .parent()
            .into_iter()
            .chain(folders.iter().map(PathBuf::as_path));
        places
            .map(|place| place.join(name))
            .find(|path| path.is_file())
    };
    let language = Language::of(path);
    let mut found = match language {
        Some(Language::Assembly | Language::Shell) => Includes::default(),
        Some(Language::Python) => imported(source, &find),
        _ if !source.contains("include") => Includes::default(),
        Some(Language::Julia) => in_julia(source, &find),
        _ => preprocessed(source, &find),
    };
    if language.is_some_and(Language::runs) {
        // However a script arrives at its folder, as in `$(dirname "$0")/lib.sh`, the name follows.
        let code = source
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'));
        let words = code
            .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"_.+-/".contains(c)));
        let names =
            words.filter(|word| word.contains('.') && Language::of(Path::new(word)).is_some());
        found.files.extend(
            names
                .unique()
                .filter_map(|name| find(name.trim_start_matches('/'))),
        );
    }
    found
}

type Find<'a> = &'a dyn Fn(&str) -> Option<PathBuf>;

fn preprocessed(source: &str, find: Find) -> Includes {
    let has_more = pattern!(r"#[ \t]*include[ \t]+[A-Za-z_]").is_match(source);
    let names = match has_more {
        true => pattern!(r#"#[ \t]*(?:include|define[ \t]+[A-Za-z0-9_]+)[ \t]*["<]([^">\n]+)"#),
        false => pattern!(r#"#[ \t]*include[ \t]*["<]([^">\n]+)"#),
    };
    Includes {
        files: names
            .captures_iter(source)
            .filter_map(|found| find(&found[1]))
            .collect(),
        has_more,
    }
}

fn in_julia(source: &str, find: Find) -> Includes {
    let mut found = Includes::default();
    for call in pattern!(r"(?m)(?-u:\b)include\(([^#;\n]*)").captures_iter(source) {
        let argument = call[1].replace("$(@__DIR__)/", "");
        let (code, texts): (Vec<_>, Vec<_>) = argument
            .split('"')
            .enumerate()
            .partition(|(index, _)| index % 2 == 0);
        let is_fixed = pattern!(r"^(?:joinpath|@__DIR__|dirname|@__FILE__|[(), \r])*$");
        let name = texts.iter().map(|(_, text)| text).join("/");
        found.has_more |= name.is_empty()
            || name.contains('$')
            || !code.iter().all(|(_, code)| is_fixed.is_match(code));
        found.files.extend(find(&name));
    }
    found
}

fn imported(source: &str, find: Find) -> Includes {
    let mut found = Includes::default();
    let imports = pattern!(
        r"(?m)(?:^|;)[ \t]*(?:from[ \t]+([^ \t.]+)[^ \t]*[ \t]+import|import[ \t]+([^#;\n]+))"
    );
    for import in imports.captures_iter(source) {
        let modules = import
            .get(1)
            .or(import.get(2))
            .into_iter()
            .flat_map(|list| list.as_str().split(','));
        for module in modules.filter_map(|module| module.trim().split(['.', ' ']).next()) {
            let package = find(&format!("{module}/__init__.py"));
            let package = package.and_then(|init| glob::paths(init.parent()?, "**/*.py").ok());
            match package.or_else(|| find(&format!("{module}.py")).map(|file| vec![file])) {
                Some(files) => found.files.extend(files),
                None => found.has_more |= !STANDARD.split(' ').any(|standard| standard == module),
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_names_its_files_or_is_known_to_hide_some() {
        let folder = tempfile::tempdir().unwrap();
        for name in [
            "a.h",
            "lib/a.jl",
            "lib/a.sh",
            "a.py",
            "pkg/__init__.py",
            "pkg/b.py",
            "log.txt",
        ] {
            std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        for (kind, source, files, has_more) in [
            ("cu", "# include <a.h>\n#include <cstdio>", "a.h", false),
            ("cu", "#define H \"a.h\"\n#include H", "a.h", true),
            (
                "jl",
                r#"include(joinpath(@__DIR__, "lib", "a.jl")) # helpers"#,
                "lib/a.jl",
                false,
            ),
            (
                "jl",
                r#"include("$(@__DIR__)/lib/a.jl")"#,
                "lib/a.jl",
                false,
            ),
            ("jl", r#"include("lib/$name.jl")"#, "", true),
            ("jl", "include(file)", "", true),
            (
                "sh",
                ". \"$(dirname \"$0\")/lib/a.sh\" > log.txt\n# like a.py",
                "lib/a.sh",
                false,
            ),
            (
                "py",
                "import os.path, a as b\r\nfrom pkg.b import c",
                "a.py pkg/__init__.py pkg/b.py",
                false,
            ),
            ("py", "import triton", "", true),
        ] {
            let found = scan(&folder.path().join(format!("k.{kind}")), source, &[]);
            let names = found
                .files
                .iter()
                .map(|path| crate::base::paths::relative(path, folder.path()))
                .unique()
                .join(" ");
            assert_eq!((&*names, found.has_more), (files, has_more), "{source}");
        }
    }
}
