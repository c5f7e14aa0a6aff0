//! Keeping the toolchains' labels unique in a merged run.

use std::collections::HashSet;
use std::sync::Arc;

use crate::model::{Cell, Origin, Toolchain};
use crate::record::{CellResult, Machine, Run};

/// One machine's `cuda@system` may have the version, and so the label, that another machine
/// downloaded. The system's one then gets `=system` added to its label.
pub(super) fn tell_system_toolchains_apart(runs: &mut [Run]) {
    let mut taken_labels = HashSet::new();
    for result in runs.iter().flat_map(|run| &run.cells) {
        for toolchain in result.cell.toolchains() {
            if !is_system(toolchain) && !taken_labels.contains(&toolchain.label) {
                taken_labels.insert(toolchain.label.clone());
            }
        }
    }

    for run in runs {
        for result in &mut run.cells {
            relabel_cell(result, &mut run.machines, &taken_labels);
        }
    }
}

fn is_system(toolchain: &Toolchain) -> bool {
    matches!(toolchain.origin, Origin::System(_))
}

fn relabel_cell(result: &mut CellResult, machines: &mut [Machine], taken: &HashSet<String>) {
    let mut parts = result.cell.parts();
    for toolchain in std::iter::once(&mut parts.toolchain).chain(&mut parts.companions) {
        if is_system(toolchain) && taken.contains(&toolchain.label) {
            let label = format!("{}=system", toolchain.label);
            move_facts(machines, &toolchain.label, &label);
            Arc::make_mut(toolchain).label = label;
        }
    }

    result.cell = Cell::new(parts);
    for attempt in &mut result.attempts {
        attempt.cell.clone_from(&result.cell.id);
    }
}

fn move_facts(machines: &mut [Machine], old_label: &str, new_label: &str) {
    for machine in machines {
        if let Some(mut line) = machine.toolchains.remove(old_label) {
            line.toolchain = Some(new_label.to_owned());
            machine.toolchains.insert(new_label.to_owned(), line);
        }
    }
}
