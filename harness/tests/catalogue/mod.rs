//! The catalogue of probes, and Julia projects. No project here needs a registry, and Pkg is kept offline.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::support::{Ran, Sandbox, repository};

/// Every file below a folder, by its path inside it.
fn files(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            found.extend(
                files(&entry.path())
                    .into_iter()
                    .map(|(path, text)| (name.join(path), text)),
            );
        } else {
            found.insert(name, std::fs::read_to_string(entry.path()).unwrap());
        }
    }
    found
}

/// The header of each probe, by its name in cell ids.
fn headers() -> BTreeMap<String, serde_json::Value> {
    let header = |text: &str| {
        let lines = text.lines().filter_map(|line| {
            line.trim_start_matches(['/', '#', ';'])
                .strip_prefix(" probe: ")
        });
        serde_saphyr::from_str(&lines.collect::<Vec<_>>().join("\n")).unwrap_or_default()
    };
    let probes = files(&repository("probes")).into_iter();
    probes
        .filter(|(path, _)| {
            path.extension()
                .is_some_and(|kind| kind != "toml" && kind != "cuh")
        })
        .map(|(path, text)| (format!("probes/{}", path.display()), header(&text)))
        .collect()
}

/// The probes of which a matrix makes a cell.
fn planned(matrix: &Path) -> BTreeSet<String> {
    let ran = Ran::of(
        Sandbox::with(&[])
            .command("run --dry-run --json")
            .arg(matrix),
    )
    .exits(0);
    ran.column("probe").into_iter().collect()
}

#[test]
fn every_probe_says_what_it_guards_and_every_rejection_its_message() {
    let headers = headers();
    assert!(
        headers
            .keys()
            .filter(|name| !name.starts_with("probes/device/"))
            .count()
            >= 60
    );
    for (name, header) in &headers {
        assert!(
            header["about"]
                .as_str()
                .is_some_and(|about| about.ends_with('.')),
            "{name} has no `about`"
        );
        let known = header["known"]
            .as_array()
            .cloned()
            .unwrap_or_else(|| vec![header["known"].clone()]);
        for shape in known.iter().chain([&header["expect"]]) {
            let outcome = shape.get("outcome").unwrap_or(shape).to_string();
            assert!(
                !outcome.contains("rejected") || shape["message"].is_string(),
                "{name}: {shape}"
            );
        }
    }
}

#[test]
fn the_five_kinds_of_bug_have_a_cured_twin_in_each_language() {
    let headers = headers();
    for theme in [
        "heap-escape",
        "error-string",
        "slice-search",
        "preserve-union",
        "runtime-call",
    ] {
        let folder = format!("probes/{theme}/");
        for kind in ["jl", "ll", "cu", "hip"] {
            let cured = headers.keys().filter(|name| name.starts_with(&folder));
            let mut twins = cured.filter_map(|name| name.strip_suffix(&format!("-cured.{kind}")));
            assert!(
                twins.any(|twin| headers.contains_key(&format!("{twin}.{kind}"))),
                "{theme} in .{kind}"
            );
        }
        for ending in ["", "-cured"] {
            assert!(
                headers.contains_key(&format!("probes/gpucompiler/{theme}{ending}.jl")),
                "{theme}{ending}"
            );
        }
    }
}

#[test]
fn every_matrix_plans_and_no_probe_is_left_out() {
    let matrices = files(&repository("matrices"))
        .into_keys()
        .filter_map(|path| {
            let name = path.to_str()?.strip_suffix(".yaml")?.to_owned();
            Some((name, planned(&repository("matrices").join(path))))
        });
    let matrices: BTreeMap<_, _> = matrices.collect();
    let (needing_packages, rest): (BTreeSet<_>, BTreeSet<_>) = headers()
        .into_keys()
        .filter(|name| !name.starts_with("probes/device/"))
        .partition(|name| name.starts_with("probes/gpucompiler/"));
    assert_eq!(matrices["nightly"], rest);
    assert_eq!(matrices["catalogue"], rest);
    assert_eq!(matrices["gpucompiler"], needing_packages);
}

const BOTH: &str = "--on julia@1.10.4 --on julia@1.12.5";
const PRINTF: &str = "Printf = 'de0858da-6303-5e67-8744-51eddeeeb8d7'";
const LAYOUT: &str = "0c6f3d52-7e1b-4c8a-b0d4-5a9e2f7c1b63";

/// Runs crossprobe with a depot of the sandbox's own.
fn offline(sandbox: &Sandbox, arguments: &str) -> Ran {
    let depot = format!("{}:", sandbox.path("depot").display());
    let env = [
        ("JULIA_DEPOT_PATH", depot.as_str()),
        ("JULIA_PKG_OFFLINE", "true"),
        ("JULIA_PKG_SERVER", ""),
    ];
    Ran::of(sandbox.command(arguments).envs(env))
}

/// `user/Kernels`, a package whose module holds `code`.
fn package(dependencies: &str, code: &str) -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    let project =
        "name = 'Kernels'\nuuid = '7b1e4a90-2c5d-4f36-8e7a-9d0c3b6f5a21'\nversion = '0.3.1'";
    sandbox.write(
        "user/Kernels/Project.toml",
        format!("{project}\n[deps]\n{dependencies}\n"),
    );
    sandbox.write(
        "user/Kernels/src/Kernels.jl",
        format!("module Kernels\n{code}\nend\n"),
    );
    sandbox
}

/// The same with a dependency in `user/Layout`. `more` ends its Project.toml.
fn package_with_dependency(more: &str) -> Sandbox {
    let sandbox = package(
        &format!("Layout = '{LAYOUT}'\n{more}"),
        "using Layout\nwidth() = Layout.WIDTH",
    );
    let project =
        format!("name = 'Layout'\nuuid = '{LAYOUT}'\nversion = '2.4.0'\n[deps]\n{PRINTF}\n");
    sandbox.write("user/Layout/Project.toml", project);
    sandbox.write(
        "user/Layout/src/Layout.jl",
        "module Layout\nusing Printf\nconst WIDTH = 32\nend\n",
    );
    sandbox.write("probe.jl", "using Kernels\n@assert Kernels.width() == 32\n");
    sandbox
}

#[test]
fn a_project_runs_on_each_julia_unchanged_and_its_packages_are_facts() {
    let sandbox = package_with_dependency("");
    // As Julia 1.12 writes it, with a standard library that 1.10 lacks.
    let manifest = format!(
        "julia_version = '1.12.5'\nmanifest_format = '2.0'\n\
         [[deps.Layout]]\ndeps = ['Printf']\npath = '../Layout'\nuuid = '{LAYOUT}'\nversion = '2.4.0'\n\
         [[deps.Printf]]\ndeps = ['Unicode']\nuuid = 'de0858da-6303-5e67-8744-51eddeeeb8d7'\nversion = '1.11.0'\n\
         [[deps.StyledStrings]]\nuuid = 'f489334b-da3d-4c2e-b8f0-e476e12c162b'\nversion = '1.11.0'\n\
         [[deps.Unicode]]\nuuid = '4ec0a83e-493e-50e2-b9ac-8f72acf5a8f5'\nversion = '1.11.0'\n"
    );
    sandbox.write("user/Kernels/Manifest.toml", manifest);
    sandbox.write(
        "user/Kernels/LocalPreferences.toml",
        "[Layout]\npath = 'tiled'\n",
    );
    let before = files(&sandbox.path("user"));
    offline(
        &sandbox,
        &format!("try probe.jl {BOTH} --project user/Kernels --out run --json"),
    )
    .ends(&["pass"; 2]);
    assert_eq!(files(&sandbox.path("user")), before);

    let facts = sandbox.run("show run --facts --json").exits(0).json();
    for julia in ["julia@1.10.4", "julia@1.12.5"] {
        let packages = &facts["machines"][0]["toolchains"][julia]["facts"]["package"];
        let seen =
            ["Kernels", "Layout", "Layout preference path"].map(|name| packages[name].as_str());
        assert_eq!(
            seen,
            [Some("0.3.1"), Some("2.4.0"), Some("tiled")],
            "{julia}: {packages}"
        );
    }
}

#[test]
fn a_project_without_a_manifest_finds_its_sources_on_each_julia() {
    let sandbox = package_with_dependency("[sources]\nLayout = { path = '../Layout' }");
    let before = files(&sandbox.path("user"));
    offline(
        &sandbox,
        &format!("try probe.jl {BOTH} --project user/Kernels --json"),
    )
    .ends(&["pass"; 2]);
    assert_eq!(files(&sandbox.path("user")), before);
}

#[test]
fn set_up_happens_once_before_the_probes_with_their_flags_and_companion() {
    let notes = r#"open(log -> println(log, VERSION, " ", ENV["PROBING"], " ", Base.JLOptions().check_bounds), ENV["LOG"], "a")"#;
    let sandbox = package(PRINTF, &format!("using Printf\n{notes}"));
    sandbox.write("rocm/.info/version", "6.4.1\n");
    // Were the package precompiled by a probe, under its timeout, the log would say so.
    let probe = "ENV[\"PROBING\"] = \"probe\"\nusing Kernels\n@assert haskey(ENV, \"CROSSPROBE_TARGET\")\n\
                 @assert isfile(joinpath(ENV[\"ROCM_PATH\"], \".info\", \"version\"))\n";
    sandbox.write("a.jl", probe).write("b.jl", probe).write(
        "matrix.yaml",
        "toolchains: [julia@1.10.4, julia@1.12.5]\nwith: rocm@./rocm\ntargets: [gfx90a, sm_80]\n\
         project: user/Kernels\nflags: --check-bounds=yes -t 1\nenv: { PROBING: set-up, LOG: '{root}/log' }\n\
         probes: [a.jl, b.jl]\n",
    );
    let ran = offline(&sandbox, "run matrix.yaml --json").ends(&["pass"; 8]);
    let started = ran
        .stderr
        .lines()
        .filter(|line| line.starts_with("setting up") && !line.contains("done"));
    assert_eq!(started.count(), 2, "{}", ran.stderr);
    offline(
        &sandbox,
        "run matrix.yaml --probe a.jl --target gfx90a --json",
    )
    .ends(&["pass"; 2]);
    let mut log: Vec<_> = sandbox.read("log").lines().map(str::to_owned).collect();
    log.sort();
    assert_eq!(log, ["1.10.4 set-up 1", "1.12.5 set-up 1"]);
}

#[test]
fn a_project_that_cannot_be_set_up_is_broken_with_the_reason() {
    let absent = "Absent = '5d2c9b17-8a4e-4f03-b6c1-3e7f0a9d8c42'";
    let cases = [
        (absent, "", "Absent [5d2c9b17]"),
        ("", "error(\"no tiles\")", "no tiles"),
        ("Printf =", "", "Project.toml:5"),
    ];
    for (dependencies, code, reason) in cases {
        let sandbox = package(dependencies, code);
        // No expectation makes a broken project green.
        sandbox.write(
            "probe.jl",
            "# probe: project: user/Kernels\n# probe: expect: clean\nusing Kernels\n",
        );
        let ran = offline(&sandbox, &format!("try probe.jl {BOTH} --json"))
            .ends(&["broken"; 2])
            .exits(1);
        for summary in ran.column("summary") {
            assert!(summary.contains(reason), "no {reason:?} in {summary:?}");
        }
    }
}

#[test]
fn the_helper_has_arrays_without_any_package_and_says_what_it_lacks() {
    let sandbox = Sandbox::with(&[]);
    let arrays = "using .Crossprobe\nhost = Float32[1 2; 3 4]\nv = MutableVector{2,Float32}(undef)\n\
                  GC.@preserve host v .= DeviceMatrix{Float32}(pointer(host), size(host))[:, 2]\n\
                  @assert v == [2, 4] && isbitstype(DeviceMatrix{Float32})\n";
    sandbox
        .write("arrays.jl", arrays)
        .write("kernel.jl", "Crossprobe.compile(() -> nothing, Tuple{})\n");
    let ran = offline(
        &sandbox,
        "try arrays.jl kernel.jl --on julia@1.10.4 --target gfx90a --target spirv64 --json",
    );
    ran.ends(&["pass", "pass", "broken", "unsupported"])
        .says("Package GPUCompiler");
}
