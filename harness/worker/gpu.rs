//! The GPUs that workers can use, and leases on them.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Job, Workers, library};
use crate::model::{Target, Vendor};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    pub vendor: Vendor,
    /// What the vendor's variable for visible devices calls it.
    pub id: String,
    pub name: String,
    pub target: Option<Target>,
}

impl Gpu {
    /// The variable that shows a worker this GPU alone.
    pub fn variable(&self) -> &'static str {
        if self.vendor == Vendor::Amd {
            "ROCR_VISIBLE_DEVICES"
        } else {
            "CUDA_VISIBLE_DEVICES"
        }
    }
}

pub(super) async fn usable(workers: &Workers) -> Vec<Gpu> {
    let mut gpus = Vec::new();
    if ["/dev/nvidiactl", "/dev/dxg"]
        .iter()
        .any(|node| Path::new(node).exists())
    {
        // The driver is asked in a worker: it can hang, and it alone knows which GPUs are visible.
        let listed = workers
            .run(&Job::new(&workers.program, [library::MODE, "gpus"]))
            .await;
        gpus.extend(
            listed
                .ok()
                .and_then(|ended| serde_json::from_str::<Vec<Gpu>>(&ended.stdout).ok())
                .unwrap_or_default(),
        );
    }
    if File::open("/dev/kfd").is_ok() {
        let visible = std::env::var("ROCR_VISIBLE_DEVICES").ok();
        let is_visible = |(index, gpu): &(usize, Gpu)| {
            visible.as_ref().is_none_or(|list| {
                list.split(',')
                    .any(|id| id == gpu.id || id == index.to_string())
            })
        };
        gpus.extend(
            amd(Path::new("/"))
                .into_iter()
                .enumerate()
                .filter(is_visible)
                .map(|(_, gpu)| gpu),
        );
    }
    gpus
}

/// The GPUs in the kernel's KFD topology, under `root`.
pub fn amd(root: &Path) -> Vec<Gpu> {
    let nodes = root.join("sys/class/kfd/kfd/topology/nodes");
    let mut gpus = Vec::new();
    for node in (0..)
        .map(|number| nodes.join(format!("{number}")))
        .take_while(|node| node.exists())
    {
        let properties = fs::read_to_string(node.join("properties")).unwrap_or_default();
        let number = |key: &str| {
            let value = properties.lines().find_map(|line| {
                line.strip_prefix(key)?
                    .strip_prefix(' ')?
                    .parse::<u64>()
                    .ok()
            });
            value.filter(|value| *value != 0)
        };
        // A processor's node has version 0.
        let Some(version) = number("gfx_target_version") else {
            continue;
        };
        let target = format!(
            "gfx{}{:x}{:x}",
            version / 10000,
            version / 100 % 100,
            version % 100
        );
        gpus.push(Gpu {
            vendor: Vendor::Amd,
            id: number("unique_id")
                .map_or_else(|| gpus.len().to_string(), |id| format!("GPU-{id:016x}")),
            name: format!(
                "AMD {target} (device {:#06x})",
                number("device_id").unwrap_or(0)
            ),
            target: target.parse().ok(),
        });
    }
    gpus
}

/// Sole use of one GPU among all crossprobe processes of this machine, until it is dropped.
pub struct Lease {
    pub gpu: Gpu,
    _lock: File,
}

/// Waits for the first of the GPUs to come free.
pub async fn lease(gpus: &[Gpu]) -> Result<Lease> {
    // Not TMPDIR: CI systems give each job its own.
    let folder = std::env::var_os("CROSSPROBE_LOCKS").unwrap_or_else(|| "/tmp".into());
    loop {
        for gpu in gpus {
            let path = Path::new(&folder).join(format!(
                "crossprobe-{}-{}.lock",
                gpu.vendor.name(),
                gpu.id
            ));
            // Reading is enough to lock, so another user's file serves too.
            let lock = File::open(&path).or_else(|_| {
                let file = File::create(&path)?;
                file.set_permissions(PermissionsExt::from_mode(0o644))
                    .map(|()| file)
            });
            let lock =
                lock.with_context(|| format!("cannot open the GPU's lock, {}", path.display()))?;
            if lock.try_lock().is_ok() {
                return Ok(Lease {
                    gpu: gpu.clone(),
                    _lock: lock,
                });
            }
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
