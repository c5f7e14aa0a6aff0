//! AMD's GPUs, from the kernel's KFD topology, and which of them a process may use.
//!
//! There are three filters. ROCr numbers the GPUs whose device files it can open. It keeps those
//! that `ROCR_VISIBLE_DEVICES` lists. HIP numbers these again, and keeps those that
//! `HIP_VISIBLE_DEVICES` lists, or else `CUDA_VISIBLE_DEVICES`.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::Path;

use itertools::Itertools;

use super::{CUDA_VISIBLE, Gpu, HIP_VISIBLE, ROCR_VISIBLE};
use crate::model::Vendor;

/// Makes ROCr treat every GPU as another model. With `_NODE` at its end, it is for one GPU.
const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

type Variables = HashMap<String, String>;

/// A GPU or a processor in the topology.
struct Node {
    /// Each line is `KEY NUMBER`.
    properties: String,
}

impl Node {
    /// A property that is there and is not 0.
    fn property(&self, key: &str) -> Option<u64> {
        let lines = self.properties.lines();
        let mut pairs = lines.filter_map(|line| line.split_once(' '));
        let (_, value) = pairs.find(|(name, _)| *name == key)?;
        value.parse().ok().filter(|value| *value != 0)
    }

    /// Such as `gfx90a`. A processor has none.
    fn model(&self) -> Option<String> {
        let version = self.property("gfx_target_version")?;
        Some(model_name(
            version / 10000,
            version / 100 % 100,
            version % 100,
        ))
    }

    /// A container or a batch job may be given only some of the machine's GPUs.
    fn is_accessible(&self, root: &Path) -> bool {
        match self.property("drm_render_minor") {
            Some(minor) => File::open(root.join(format!("dev/dri/renderD{minor}"))).is_ok(),
            None => true,
        }
    }
}

fn model_name(major: u64, minor: u64, stepping: u64) -> String {
    format!("gfx{major}{minor:x}{stepping:x}")
}

/// The GPUs of the machine whose files are under `root`, whether or not they may be used.
pub fn installed(root: &Path) -> Vec<Gpu> {
    gpus_among(&read_nodes(root), &Variables::new())
}

/// The GPUs that a process with these variables may use, in HIP's order.
pub(super) fn visible(root: &Path, variables: &Variables) -> Vec<Gpu> {
    if File::open(root.join("dev/kfd")).is_err() {
        return Vec::new();
    }
    let mut nodes = read_nodes(root);
    nodes.retain(|node| node.is_accessible(root));
    let mut gpus = gpus_among(&nodes, variables);

    let rocr_list = variables.get(ROCR_VISIBLE);
    if let Some(list) = rocr_list {
        gpus = listed(&gpus, list);
    }

    // Slurm writes a job's GPUs into every vendor's variable. That is one choice, not two.
    let cuda_list = variables.get(CUDA_VISIBLE);
    let other_cuda_list = cuda_list.filter(|list| Some(*list) != rocr_list);
    if let Some(list) = variables.get(HIP_VISIBLE).or(other_cuda_list) {
        gpus = listed(&gpus, list);
    }
    gpus
}

fn read_nodes(root: &Path) -> Vec<Node> {
    let topology = root.join("sys/class/kfd/kfd/topology/nodes");
    let folders = (0..).map(|number| topology.join(number.to_string()));

    let mut nodes = Vec::new();
    for folder in folders.take_while(|folder| folder.exists()) {
        // The kernel refuses to describe a GPU that this process's cgroup may not use.
        if let Ok(properties) = fs::read_to_string(folder.join("properties")) {
            nodes.push(Node { properties });
        }
    }
    nodes
}

fn gpus_among(nodes: &[Node], variables: &Variables) -> Vec<Gpu> {
    let unique_ids = nodes.iter().filter_map(|node| node.property("unique_id"));
    let uses_of_id = unique_ids.counts();

    let mut gpus = Vec::new();
    for (number, node) in nodes.iter().enumerate() {
        let Some(model) = node.model() else {
            continue;
        };
        // The partitions of one GPU can share an id, and ROCr then takes it for none of them.
        let id = match node.property("unique_id") {
            Some(id) if uses_of_id[&id] == 1 => format!("GPU-{id:016x}"),
            _ => gpus.len().to_string(),
        };

        let device = node.property("device_id").unwrap_or(0);
        let name = format!("AMD {model} (device {device:#06x})");
        let target = overridden_model(number, variables).unwrap_or(model);
        gpus.push(Gpu {
            vendor: Vendor::Amd,
            id,
            name,
            target: target.parse().ok(),
        });
    }
    gpus
}

/// The model whose code the node is told to run: `gfx1030` for `10.3.0`.
fn overridden_model(node: usize, variables: &Variables) -> Option<String> {
    let of_node = variables.get(&format!("{OVERRIDE}_{node}"));
    let version = of_node.or(variables.get(OVERRIDE))?;

    let numbers = version.split('.').map(|number| number.parse().ok());
    let (major, minor, stepping) = numbers.collect_tuple()?;
    Some(model_name(major?, minor?, stepping?))
}

/// The GPUs that a list names, in its order. It ends at the first entry that names none, so an
/// empty list hides them all.
fn listed(gpus: &[Gpu], list: &str) -> Vec<Gpu> {
    let named = list
        .split(',')
        .map_while(|entry| named_by(gpus, entry.trim()));
    named.unique_by(|gpu| &gpu.id).cloned().collect()
}

/// An entry is an index, or the start of the id of exactly one GPU.
fn named_by<'g>(gpus: &'g [Gpu], entry: &str) -> Option<&'g Gpu> {
    if let Ok(index) = entry.parse::<usize>() {
        return gpus.get(index);
    }

    let start = entry.to_lowercase();
    if !start.starts_with("gpu-") {
        return None;
    }
    let matches = gpus
        .iter()
        .filter(|gpu| gpu.id.to_lowercase().starts_with(&start));
    matches.exactly_one().ok()
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::base::files::write_atomic;
    use crate::worker::Job;

    /// A processor, and a gfx942 for each of these ids.
    fn machine(unique_ids: &[u64]) -> TempDir {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            write_atomic(&root.path().join(path), text.as_bytes()).unwrap();
        };
        let nodes = "sys/class/kfd/kfd/topology/nodes";

        write("dev/kfd", "");
        write(&format!("{nodes}/0/properties"), "gfx_target_version 0\n");
        for (index, id) in unique_ids.iter().enumerate() {
            let minor = 128 + index;
            let properties =
                format!("gfx_target_version 90402\nunique_id {id}\ndrm_render_minor {minor}\n");
            write(&format!("{nodes}/{}/properties", index + 1), &properties);
            write(&format!("dev/dri/renderD{minor}"), "");
        }
        root
    }

    /// `settings` are written as `NAME=VALUE NAME=VALUE`, with `ROCR` for `ROCR_VISIBLE_DEVICES`.
    fn gpus(root: &TempDir, settings: &str) -> Vec<Gpu> {
        let mut variables = Variables::new();
        for setting in settings.split_whitespace() {
            let (name, value) = setting.split_once('=').unwrap();
            let ending = if name.contains('_') {
                ""
            } else {
                "_VISIBLE_DEVICES"
            };
            variables.insert(format!("{name}{ending}"), value.to_owned());
        }
        visible(root.path(), &variables)
    }

    fn ids(root: &TempDir, settings: &str) -> Vec<String> {
        gpus(root, settings).into_iter().map(|gpu| gpu.id).collect()
    }

    #[test]
    fn hip_s_list_picks_from_what_rocr_s_list_leaves() {
        let root = machine(&[0xa << 60, 0xb << 60, 0xc << 60, 0xd << 60]);
        for (settings, expected) in [
            ("", "abcd"),
            ("ROCR=3,1", "db"),
            ("HIP=2", "c"),
            ("CUDA=1,2", "bc"),
            ("HIP=0 CUDA=1", "a"),
            ("ROCR=3,1 HIP=1", "b"),
            ("ROCR=2,3 CUDA=1", "d"),
            ("ROCR=2,3 CUDA=2,3", "cd"),
            ("ROCR=2,3 HIP=2,3", ""),
            ("ROCR=gpu-C,0", "ca"),
            ("ROCR=GPU-", ""),
            ("HIP=GPU-b000000000000000", "b"),
            ("ROCR=1,9,2", "b"),
            ("HIP=1,1", "b"),
            ("CUDA=-1", ""),
            ("ROCR=", ""),
            ("HIP= CUDA=1", ""),
        ] {
            let first_digits = ids(&root, settings).iter().map(|id| &id[4..5]).join("");
            assert_eq!(first_digits, expected, "{settings}");
        }
    }

    #[test]
    fn partitions_that_share_an_id_go_by_their_index() {
        let root = machine(&[7, 7, 8, 0]);
        assert_eq!(ids(&root, ""), ["0", "1", "GPU-0000000000000008", "3"]);
        assert_eq!(ids(&root, "ROCR=3,1 HIP=1"), ["1"]);
    }

    #[test]
    fn a_gpu_that_cannot_be_opened_has_no_index() {
        let root = machine(&[1, 2]);
        fs::remove_file(root.path().join("dev/dri/renderD128")).unwrap();

        assert_eq!(ids(&root, "ROCR=0"), ["GPU-0000000000000002"]);
        assert_eq!(installed(root.path()).len(), 2);
    }

    #[test]
    fn an_override_changes_the_target() {
        let root = machine(&[1, 2]);
        let targets = |settings: &str| {
            let gpus = gpus(&root, settings).into_iter();
            gpus.map(|gpu| gpu.target.unwrap()).join(" ")
        };

        assert_eq!(targets(""), "gfx942 gfx942");
        assert_eq!(targets("HSA_OVERRIDE_GFX_VERSION=9.0.10"), "gfx90a gfx90a");
        assert_eq!(
            targets("HSA_OVERRIDE_GFX_VERSION=10.3.0 HSA_OVERRIDE_GFX_VERSION_2=11.0.0"),
            "gfx1030 gfx1100"
        );
    }

    #[test]
    fn a_job_sees_its_leased_gpu_whatever_it_inherits_unless_it_chooses() {
        let root = machine(&[1, 2, 2, 4]);
        let inherited = "ROCR=2,3 CUDA=2,3";
        let leasable = gpus(&root, inherited);
        assert_eq!(leasable.len(), 2);

        for gpu in &leasable {
            let mut job = Job::new("true", ["--"]);
            gpu.show_to(&mut job);

            let mut settings = inherited.to_owned();
            for name in [ROCR_VISIBLE, HIP_VISIBLE] {
                settings += &format!(" {name}={}", job.env[name].as_ref().unwrap());
            }
            assert_eq!(ids(&root, &settings), [gpu.id.as_str()]);
        }

        let mut job = Job::new("true", ["--"]);
        job.env.insert(HIP_VISIBLE.to_owned(), Some("1".to_owned()));
        let chosen = job.env.clone();
        leasable[0].show_to(&mut job);
        assert_eq!(job.env, chosen);
    }
}
