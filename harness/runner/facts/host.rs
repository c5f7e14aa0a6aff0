//! Facts of the machine itself: processor, system, container, CI and GPUs.

use std::path::Path;

use itertools::Itertools;

use crate::base::environment::variable;
use crate::base::glob;
use crate::model::{FactKind, Facts, Vendor};
use crate::worker::{self, Workers, gpu};

fn read(path: impl AsRef<Path>) -> Option<String> {
    std::fs::read_to_string(path)
        .ok()
        .map(|text| text.trim().to_owned())
        .filter(|text| !text.is_empty())
}

/// The value in the first line of the form `key : value` or `key=value`.
fn field(text: &str, key: &str) -> Option<String> {
    let value = text.lines().find_map(|line| {
        line.strip_prefix(key)?
            .trim_start()
            .strip_prefix([':', '='])
    })?;
    Some(value.trim().trim_matches('"').to_owned())
}

pub async fn gather(facts: &mut Facts, workers: &Workers) {
    let system = rustix::system::uname();
    // The first processor's block is enough, and the kernel is slow to write them all.
    let cpu = std::fs::File::open("/proc/cpuinfo")
        .and_then(|file| std::io::read_to_string(std::io::Read::take(file, 4096)))
        .unwrap_or_default();
    let free = rustix::fs::statvfs(workers.folders.root())
        .ok()
        .map(|disk| bytesize::ByteSize(disk.f_bavail * disk.f_frsize).to_string());
    let shell = Path::new("/bin/sh")
        .canonicalize()
        .ok()
        .and_then(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
    let (ci, job) = ci().unzip();
    let found = [
        (
            "host name",
            Some(system.nodename().to_string_lossy().into_owned()),
        ),
        (
            "kernel",
            Some(system.release().to_string_lossy().into_owned()),
        ),
        (
            "architecture",
            Some(system.machine().to_string_lossy().into_owned()),
        ),
        (
            "cpu",
            field(&cpu, "model name").or_else(|| field(&cpu, "CPU part")),
        ),
        (
            "cpu features",
            field(&cpu, "flags").or_else(|| field(&cpu, "Features")),
        ),
        (
            "cpus",
            std::thread::available_parallelism()
                .ok()
                .map(|count| count.to_string()),
        ),
        (
            "memory",
            read("/proc/meminfo")
                .and_then(|text| field(&text, "MemTotal"))
                .and_then(|kib| gibibytes(&kib)),
        ),
        ("overcommit", read("/proc/sys/vm/overcommit_memory")),
        (
            "address randomisation",
            read("/proc/sys/kernel/randomize_va_space"),
        ),
        (
            "distribution",
            read("/etc/os-release").and_then(|text| field(&text, "PRETTY_NAME")),
        ),
        ("libc", worker::libc_version()),
        (
            "locale",
            Some(
                ["LC_ALL", "LC_CTYPE", "LANG"]
                    .into_iter()
                    .find_map(variable)
                    .unwrap_or("C".to_owned()),
            ),
        ),
        ("/bin/sh", shell),
        (
            "umask",
            read("/proc/self/status").and_then(|text| field(&text, "Umask")),
        ),
        (
            "root",
            Some(rustix::process::geteuid().is_root().to_string()),
        ),
        ("free scratch space", free),
        ("container", Some(container().unwrap_or("none").to_owned())),
        ("CI system", Some(ci.unwrap_or("none").to_owned())),
        ("CI job", job.flatten()),
        ("containment", Some(workers.containment().to_owned())),
    ];
    for (name, value) in found
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
    {
        facts.set(FactKind::Host, name, value);
    }
    cgroup_limits(facts, Path::new("/"));
    gpus(facts, Path::new("/"));
    // Some containers have the driver and hide its files in /proc.
    if facts.get(FactKind::Host, "NVIDIA GPUs").is_none() {
        let usable = workers
            .gpus()
            .await
            .iter()
            .filter(|gpu| gpu.vendor == Vendor::Nvidia);
        set_list(facts, "NVIDIA GPUs", usable.map(|gpu| gpu.name.clone()));
    }
}

/// Rounded, since the kernel's own share moves the total a little from one boot to the next.
fn gibibytes(kibibytes: &str) -> Option<String> {
    Some(format!(
        "{:.0} GiB",
        kibibytes.trim_end_matches(" kB").parse::<f64>().ok()? / f64::from(1 << 20)
    ))
}

fn container() -> Option<&'static str> {
    let signs = [
        (variable("KUBERNETES_SERVICE_HOST").is_some(), "kubernetes"),
        (
            variable("APPTAINER_CONTAINER")
                .or(variable("SINGULARITY_CONTAINER"))
                .is_some(),
            "apptainer",
        ),
        (Path::new("/run/.containerenv").exists(), "podman"),
        (Path::new("/.dockerenv").exists(), "docker"),
        (variable("container").is_some(), "other"),
    ];
    signs
        .into_iter()
        .find(|(present, _)| *present)
        .map(|(_, name)| name)
}

/// The CI system, and the address of this job.
fn ci() -> Option<(&'static str, Option<String>)> {
    let github = || {
        Some(format!(
            "{}/{}/actions/runs/{}",
            variable("GITHUB_SERVER_URL")?,
            variable("GITHUB_REPOSITORY")?,
            variable("GITHUB_RUN_ID")?
        ))
    };
    let systems = [
        ("BUILDKITE", "Buildkite", variable("BUILDKITE_BUILD_URL")),
        ("GITHUB_ACTIONS", "GitHub Actions", github()),
        ("GITLAB_CI", "GitLab", variable("CI_JOB_URL")),
        ("JENKINS_URL", "Jenkins", variable("BUILD_URL")),
        ("SLURM_JOB_ID", "Slurm", None),
    ];
    systems
        .into_iter()
        .find(|(sign, ..)| variable(sign).is_some())
        .map(|(_, name, job)| (name, job))
}

/// The tightest limit of this process's cgroup and those above it, in v2 or v1.
fn cgroup_limits(facts: &mut Facts, root: &Path) {
    let memberships = read(root.join("proc/self/cgroup")).unwrap_or_default();
    let files = [
        ("cgroup memory", "", "memory.max"),
        ("cgroup memory", "memory", "memory.limit_in_bytes"),
        ("cgroup processes", "", "pids.max"),
        ("cgroup processes", "pids", "pids.max"),
        ("cgroup cpu quota", "", "cpu.max"),
        ("cgroup cpu quota", "cpu", "cpu.cfs_quota_us"),
    ];
    for (name, controller, file) in files {
        let own = memberships
            .lines()
            .filter_map(|line| line.splitn(3, ':').collect_tuple());
        let Some((_, _, own)) = own
            .into_iter()
            .find(|(_, controllers, _)| controllers.split(',').contains(&controller))
        else {
            continue;
        };
        let mount = root.join("sys/fs/cgroup").join(controller);
        let limits = Path::new(own.trim_start_matches('/'))
            .ancestors()
            .filter_map(|folder| read(mount.join(folder).join(file)));
        // Version 1 writes "no limit" as a number near 2^63.
        let tightest = limits
            .filter_map(|text| text.split(' ').next()?.parse::<u64>().ok())
            .filter(|limit| *limit < 1 << 62)
            .min();
        if let Some(limit) = tightest {
            facts.set(FactKind::Limit, name, limit.to_string());
        }
    }
}

fn set_list(facts: &mut Facts, name: &str, items: impl Iterator<Item = String>) {
    let list = items
        .sorted()
        .dedup_with_count()
        .map(|(count, item)| format!("{count} x {item}"))
        .join(", ");
    if !list.is_empty() {
        facts.set(FactKind::Host, name, list);
    }
}

fn gpus(facts: &mut Facts, root: &Path) {
    let is_version =
        |word: &&str| word.contains('.') && word.chars().all(|c| c.is_ascii_digit() || c == '.');
    if let Some(version) = read(root.join("proc/driver/nvidia/version"))
        .and_then(|text| text.split_whitespace().find(is_version).map(str::to_owned))
    {
        facts.set(FactKind::Host, "NVIDIA kernel driver", version);
    }
    let under = |pattern: &str| glob::paths(root, pattern).unwrap_or_default().into_iter();
    set_list(
        facts,
        "NVIDIA GPUs",
        under("proc/driver/nvidia/gpus/*/information")
            .filter_map(|path| field(&read(path)?, "Model")),
    );

    set_list(
        facts,
        "AMD GPUs",
        gpu::amd(root).into_iter().map(|gpu| gpu.name),
    );
    if facts.get(FactKind::Host, "AMD GPUs").is_some() {
        facts.set(
            FactKind::Host,
            "AMD kernel driver",
            read(root.join("sys/module/amdgpu/version")).unwrap_or("in-kernel".to_owned()),
        );
    }

    // `card0-DP-1` is a connector of `card0`, not another GPU.
    let cards = under("sys/class/drm/card*").filter(|card| {
        !card
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .contains('-')
    });
    let intel: Vec<_> = cards
        .map(|card| card.join("device"))
        .filter(|device| read(device.join("vendor")).as_deref() == Some("0x8086"))
        .collect();
    set_list(
        facts,
        "Intel GPUs",
        intel
            .iter()
            .filter_map(|device| Some(format!("device {}", read(device.join("device"))?))),
    );
    if let Some((device, driver)) = intel
        .first()
        .and_then(|device| Some((device, device.join("driver").read_link().ok()?)))
    {
        let version = read(device.join("driver/module/version")).unwrap_or("in-kernel".to_owned());
        facts.set(
            FactKind::Host,
            "Intel kernel driver",
            format!(
                "{} {version}",
                driver.file_name().unwrap_or_default().display()
            ),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The files are made up from their documented forms: no machine that the tests run on has these GPUs.
    #[test]
    fn reads_the_gpus_of_three_vendors_and_cgroup_limits() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            (
                "proc/driver/nvidia/version",
                "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.82.07  Release Build\n",
            ),
            (
                "proc/driver/nvidia/gpus/0000:01:00.0/information",
                "Model: \t\t NVIDIA H100\nIRQ: 1\n",
            ),
            (
                "proc/driver/nvidia/gpus/0000:02:00.0/information",
                "Model: \t\t NVIDIA H100\n",
            ),
            (
                "sys/class/kfd/kfd/topology/nodes/0/properties",
                "gfx_target_version 0\n",
            ),
            (
                "sys/class/kfd/kfd/topology/nodes/1/properties",
                "gfx_target_version 90010\ndevice_id 29711\n",
            ),
            ("sys/class/drm/card0/device/vendor", "0x8086\n"),
            ("sys/class/drm/card0/device/device", "0x56a0\n"),
            ("sys/class/drm/card0-DP-1/device/vendor", "0x8086\n"),
            ("proc/self/cgroup", "0::/job/step\n"),
            ("sys/fs/cgroup/job/memory.max", "4096\n"),
            ("sys/fs/cgroup/job/step/memory.max", "max\n"),
        ] {
            crate::base::files::write_atomic(&root.path().join(path), text.as_bytes()).unwrap();
        }
        let mut facts = Facts::default();
        gpus(&mut facts, root.path());
        cgroup_limits(&mut facts, root.path());
        assert_eq!(
            facts
                .iter()
                .map(|(_, name, value)| (name, value))
                .collect_vec(),
            [
                ("cgroup memory", "4096"),
                ("AMD GPUs", "1 x AMD gfx90a (device 0x740f)"),
                ("AMD kernel driver", "in-kernel"),
                ("Intel GPUs", "1 x device 0x56a0"),
                ("NVIDIA GPUs", "2 x NVIDIA H100"),
                ("NVIDIA kernel driver", "580.82.07"),
            ]
        );
    }
}
