//! The GPUs that workers can use, and leases on them.

use std::fs::{self, File, Permissions};
use std::io;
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
    let mut gpus = visible_nvidia(workers).await;
    gpus.extend(visible_amd());
    gpus
}

async fn visible_nvidia(workers: &Workers) -> Vec<Gpu> {
    // The second device is the one that WSL has.
    if !Path::new("/dev/nvidiactl").exists() && !Path::new("/dev/dxg").exists() {
        return Vec::new();
    }

    // Only the driver knows which GPUs are visible. It can hang, so it is asked in a worker.
    let job = Job::new(&workers.program, [library::MODE, "gpus"]);
    match workers.run(&job).await {
        Ok(result) => serde_json::from_str(&result.stdout).unwrap_or_default(),
        Err(_) => Vec::new(),
    }
}

fn visible_amd() -> Vec<Gpu> {
    if File::open("/dev/kfd").is_err() {
        return Vec::new();
    }
    let all = amd(Path::new("/"));
    let Ok(list) = std::env::var("ROCR_VISIBLE_DEVICES") else {
        return all;
    };

    let mut visible = Vec::new();
    for (index, gpu) in all.into_iter().enumerate() {
        let names_it = |entry: &str| entry == gpu.id || entry == index.to_string();
        if list.split(',').any(names_it) {
            visible.push(gpu);
        }
    }
    visible
}

/// The GPUs in the kernel's KFD topology, under `root`.
pub fn amd(root: &Path) -> Vec<Gpu> {
    let topology = root.join("sys/class/kfd/kfd/topology/nodes");
    let nodes = (0..).map(|number| topology.join(number.to_string()));

    let mut gpus = Vec::new();
    for node in nodes.take_while(|node| node.exists()) {
        let properties = fs::read_to_string(node.join("properties")).unwrap_or_default();
        // A processor has a node too, whose version is 0.
        let Some(version) = nonzero_property(&properties, "gfx_target_version") else {
            continue;
        };

        let major = version / 10000;
        let minor = version / 100 % 100;
        let stepping = version % 100;
        let target = format!("gfx{major}{minor:x}{stepping:x}");

        let id = match nonzero_property(&properties, "unique_id") {
            Some(unique_id) => format!("GPU-{unique_id:016x}"),
            None => gpus.len().to_string(),
        };
        let device = nonzero_property(&properties, "device_id").unwrap_or(0);
        gpus.push(Gpu {
            vendor: Vendor::Amd,
            id,
            name: format!("AMD {target} (device {device:#06x})"),
            target: target.parse().ok(),
        });
    }
    gpus
}

/// Each line of `properties` is `KEY NUMBER`.
fn nonzero_property(properties: &str, key: &str) -> Option<u64> {
    let mut pairs = properties.lines().filter_map(|line| line.split_once(' '));
    let (_, value) = pairs.find(|(name, _)| *name == key)?;
    value.parse().ok().filter(|value| *value != 0)
}

/// Sole use of one GPU among all crossprobe processes of this machine, until it is dropped.
pub struct Lease {
    pub gpu: Gpu,
    _lock: File,
}

/// Waits for the first of the GPUs to come free.
pub async fn lease(gpus: &[Gpu]) -> Result<Lease> {
    // TMPDIR would not do, since CI systems give each job its own.
    let folder = std::env::var_os("CROSSPROBE_LOCKS").unwrap_or_else(|| "/tmp".into());
    loop {
        for gpu in gpus {
            let name = format!("crossprobe-{}-{}.lock", gpu.vendor.name(), gpu.id);
            let path = Path::new(&folder).join(name);
            let lock = open_lock(&path)
                .with_context(|| format!("cannot open the GPU's lock, {}", path.display()))?;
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

/// Reading a file is enough to lock it, so one that another user made serves too.
fn open_lock(path: &Path) -> io::Result<File> {
    if let Ok(file) = File::open(path) {
        return Ok(file);
    }
    let file = File::create(path)?;
    file.set_permissions(Permissions::from_mode(0o644))?;
    Ok(file)
}
