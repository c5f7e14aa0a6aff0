//! The GPUs that workers can use, and leases on them.

pub mod amd;

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Job, Workers, library};
use crate::base::environment::variables;
use crate::model::{Target, Vendor};

const CUDA_VISIBLE: &str = "CUDA_VISIBLE_DEVICES";
const HIP_VISIBLE: &str = "HIP_VISIBLE_DEVICES";
const ROCR_VISIBLE: &str = "ROCR_VISIBLE_DEVICES";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    pub vendor: Vendor,
    /// What the vendor's variable for visible devices calls it.
    pub id: String,
    pub name: String,
    pub target: Option<Target>,
}

impl Gpu {
    /// Shows the job this GPU alone. A job that chooses its own devices, or none, keeps its choice.
    pub fn show_to(&self, job: &mut Job) {
        let choosers: &[&str] = if self.vendor == Vendor::Amd {
            &[ROCR_VISIBLE, HIP_VISIBLE, CUDA_VISIBLE]
        } else {
            &[CUDA_VISIBLE]
        };
        if choosers.iter().any(|name| job.env.contains_key(*name)) {
            return;
        }

        let id = Some(self.id.clone());
        if self.vendor == Vendor::Amd {
            job.env.insert(ROCR_VISIBLE.to_owned(), id);
            // HIP would apply an inherited list to the one GPU that is left, and find none.
            job.env.insert(HIP_VISIBLE.to_owned(), Some("0".to_owned()));
        } else {
            job.env.insert(CUDA_VISIBLE.to_owned(), id);
        }
    }
}

pub(super) async fn usable(workers: &Workers) -> Vec<Gpu> {
    let mut gpus = visible_nvidia(workers).await;
    gpus.extend(amd::visible(Path::new("/"), &variables().collect()));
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
