//! Facts of the machine's GPUs, and of their kernel drivers.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{file_name, read, read_field};
use crate::base::glob;
use crate::model::{FactKind, Facts, Vendor};
use crate::worker::{Workers, gpu};

const NVIDIA_GPUS: &str = "NVIDIA GPUs";
const INTEL_VENDOR_ID: &str = "0x8086";

/// Adds what `proc` and `sys` under the root say.
pub(super) fn add_from_files(facts: &mut Facts, root: &Path) {
    add_nvidia(facts, root);
    add_amd(facts, root);
    add_intel(facts, root);
}

/// Asks NVIDIA's driver if the files named none of its GPUs, since some containers hide them.
pub(super) async fn add_from_driver(facts: &mut Facts, workers: &Workers) {
    if facts.get(FactKind::Host, NVIDIA_GPUS).is_some() {
        return;
    }
    let gpus = workers.gpus().await;
    let nvidia = gpus.iter().filter(|gpu| gpu.vendor == Vendor::Nvidia);
    set_models(facts, NVIDIA_GPUS, nvidia.map(|gpu| gpu.name.clone()));
}

fn add_nvidia(facts: &mut Facts, root: &Path) {
    let banner = read(root.join("proc/driver/nvidia/version")).unwrap_or_default();
    if let Some(version) = banner.split_whitespace().find(|word| is_version(word)) {
        facts.set(FactKind::Host, "NVIDIA kernel driver", version);
    }

    let files = matching(root, "proc/driver/nvidia/gpus/*/information");
    let models = files.iter().filter_map(|path| read_field(path, "Model"));
    set_models(facts, NVIDIA_GPUS, models);
}

fn add_amd(facts: &mut Facts, root: &Path) {
    let gpus = gpu::amd::installed(root);
    if gpus.is_empty() {
        return;
    }
    set_models(facts, "AMD GPUs", gpus.into_iter().map(|gpu| gpu.name));

    let version = module_version(&root.join("sys/module/amdgpu"));
    facts.set(FactKind::Host, "AMD kernel driver", version);
}

fn add_intel(facts: &mut Facts, root: &Path) {
    let mut devices = Vec::new();
    for card in matching(root, "sys/class/drm/card*") {
        // `card0-DP-1` is a connector of `card0`, not another GPU.
        let is_connector = file_name(&card).contains('-');
        let device = card.join("device");
        if !is_connector && read(device.join("vendor")).as_deref() == Some(INTEL_VENDOR_ID) {
            devices.push(device);
        }
    }

    let ids = devices.iter().filter_map(|path| read(path.join("device")));
    set_models(facts, "Intel GPUs", ids.map(|id| format!("device {id}")));

    if let Some(device) = devices.first()
        && let Ok(driver) = device.join("driver").read_link()
    {
        let version = module_version(&device.join("driver/module"));
        let driver = format!("{} {version}", file_name(&driver));
        facts.set(FactKind::Host, "Intel kernel driver", driver);
    }
}

/// Sets a fact such as `2 x NVIDIA H100`, unless there are no models.
fn set_models(facts: &mut Facts, name: &str, models: impl Iterator<Item = String>) {
    let list = models
        .sorted()
        .dedup_with_count()
        .map(|(count, model)| format!("{count} x {model}"))
        .join(", ");
    if !list.is_empty() {
        facts.set(FactKind::Host, name, list);
    }
}

/// A module that comes with the kernel has no version of its own.
fn module_version(module: &Path) -> String {
    read(module.join("version")).unwrap_or("in-kernel".to_owned())
}

fn matching(root: &Path, pattern: &str) -> Vec<PathBuf> {
    glob::paths(root, pattern).unwrap_or_default()
}

fn is_version(word: &str) -> bool {
    word.contains('.') && word.chars().all(|c| c.is_ascii_digit() || c == '.')
}
