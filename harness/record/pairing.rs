//! Finding the same cell in two runs, although versions, targets or folders differ.

use std::collections::HashMap;

use itertools::Itertools;

use crate::model::{Cell, Pick, Probe, Toolchain};

/// For each of `cells`, the index of its counterpart among `others`.
///
/// Cells are paired by ever looser likeness. A loose likeness counts only where it leaves one candidate on
/// each side, and only along an axis on which the runs share no value: with `llvm@18` in both runs, a lone
/// `llvm@17` and a lone `llvm@19` are a dropped cell and a new one.
pub fn pair(cells: &[&Cell], others: &[&Cell]) -> Vec<Option<usize>> {
    let mut pairing = Pairing {
        sides: [cells, others],
        partners: vec![None; cells.len()],
        taken: vec![false; others.len()],
    };
    pairing.by(|cell| Some(cell.id.as_str()));
    if pairing.is_done() {
        return pairing.partners;
    }
    let names = probe_names(cells, others);
    let probe = |cell: &Cell| {
        names
            .get(cell.probe.name.as_str())
            .map_or_else(|| cell.probe.name.clone(), |name| (*name).to_owned())
    };
    let each = |cell: &Cell, describe: fn(&Toolchain) -> String| {
        cell.toolchains()
            .map(|toolchain| describe(toolchain))
            .join("+")
    };
    let column = |cell: &Cell, looseness: usize| match looseness {
        0 => cell.column(),
        1 => each(cell, |toolchain| {
            format!(
                "{} {:?}",
                toolchain.family,
                toolchain.version.as_ref().map(ToString::to_string)
            )
        }),
        // The newest of a series moves on; `cuda@system` is another version on another machine.
        2 => each(cell, |toolchain| {
            let series = toolchain.version.as_ref().map(|version| {
                version
                    .truncated(if toolchain.family == "llvm" { 1 } else { 2 })
                    .to_string()
            });
            format!("{} {series:?}", toolchain.family)
        }),
        3 => each(cell, |toolchain| {
            if matches!(toolchain.spec.pick, Pick::Range(_)) {
                toolchain.label.clone()
            } else {
                toolchain.spec.to_string()
            }
        }),
        _ => cell.toolchain.family.clone(),
    };
    let lone = |axis: &dyn Fn(&Cell) -> (String, String)| {
        let values = |side: &[&Cell]| side.iter().map(|cell| axis(cell)).unique().into_group_map();
        let (ours, theirs) = (values(cells), values(others));
        let disjoint = |(group, own): &(&String, &Vec<String>)| {
            theirs
                .get(*group)
                .is_some_and(|other| own.iter().all(|value| !other.contains(value)))
        };
        ours.iter()
            .filter(disjoint)
            .map(|(group, _)| group.clone())
            .collect::<std::collections::HashSet<_>>()
    };
    let vendor = |cell: &Cell| format!("{} {:?}", probe(cell), cell.vendor());
    let family = |cell: &Cell| format!("{} {}", probe(cell), cell.toolchain.family);
    let target = |cell: &Cell| {
        cell.target
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default()
    };
    let other_versions = lone(&|cell| (family(cell), cell.column()));
    let other_tools = lone(&|cell| (family(cell), cell.tool.to_string()));
    let other_targets = lone(&|cell| (vendor(cell), target(cell)));
    let other_vendors = lone(&|cell| (probe(cell), target(cell)));

    for (any_target, any_tool, looseness) in itertools::iproduct!(0..3, [false, true], 0..5) {
        pairing.by(|cell| {
            let target = match any_target {
                0 => target(cell),
                1 => other_targets
                    .contains(&vendor(cell))
                    .then(|| vendor(cell))?,
                _ => other_vendors.contains(&probe(cell)).then(String::new)?,
            };
            // A default tool also differs between an installed ROCm and a downloaded one.
            let tool = if any_tool {
                other_tools.contains(&family(cell)).then(|| "".into())?
            } else {
                cell.tool.clone()
            };
            let column = (looseness < 4 || other_versions.contains(&family(cell)))
                .then(|| column(cell, looseness))?;
            Some((
                probe(cell),
                column,
                tool,
                target,
                cell.variant_name().cloned(),
            ))
        });
    }
    pairing.partners
}

struct Pairing<'a> {
    sides: [&'a [&'a Cell]; 2],
    partners: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl<'a> Pairing<'a> {
    fn is_done(&self) -> bool {
        self.partners.iter().all(Option::is_some) || self.taken.iter().all(|taken| *taken)
    }

    /// Pairs the cells still single whose key is theirs alone on both sides.
    fn by<K: std::hash::Hash + Eq>(&mut self, key: impl Fn(&'a Cell) -> Option<K>) {
        if self.is_done() {
            return;
        }
        let mut groups: HashMap<K, [(usize, usize); 2]> = HashMap::new();
        for (side, cells) in self.sides.into_iter().enumerate() {
            let single = |index: &usize| {
                if side == 0 {
                    self.partners[*index].is_none()
                } else {
                    !self.taken[*index]
                }
            };
            for (index, key) in (0..cells.len())
                .filter(single)
                .filter_map(|index| Some((index, key(cells[index])?)))
            {
                let (count, last) = &mut groups.entry(key).or_default()[side];
                (*count, *last) = (*count + 1, index);
            }
        }
        for group in groups.into_values() {
            if let [(1, one), (1, other)] = group {
                (self.partners[one], self.taken[other]) = (Some(other), true);
            }
        }
    }
}

/// For a probe that only `others` have, the name that it has among `cells`: found by the longest shared end
/// of its path, or else by its content.
fn probe_names<'c>(cells: &[&'c Cell], others: &[&'c Cell]) -> HashMap<&'c str, &'c str> {
    let probes = |side: &[&'c Cell]| {
        side.iter()
            .map(|cell| (cell.probe.name.as_str(), &cell.probe))
            .collect::<HashMap<_, _>>()
    };
    let (mut ours, mut theirs) = (probes(cells), probes(others));
    let shared: Vec<_> = ours
        .keys()
        .copied()
        .filter(|name| theirs.contains_key(name))
        .collect();
    let moved = shared.is_empty();
    for name in shared {
        ours.remove(name);
        theirs.remove(name);
    }
    let mut names = HashMap::new();
    for kept in [4, 3, 2, 1, 0] {
        let key = |probe: &Probe| {
            if kept == 0 {
                probe.digest()
            } else {
                probe.name.split('/').tail(kept).join("/")
            }
        };
        let by_key = |side: &HashMap<&'c str, &std::sync::Arc<Probe>>| {
            side.iter()
                .map(|(name, probe)| (key(probe), *name))
                .into_group_map()
        };
        let theirs_by_key = by_key(&theirs);
        for (key, own) in by_key(&ours) {
            if let ([own], Some([other])) = (&own[..], theirs_by_key.get(&key).map(Vec::as_slice)) {
                // Two suites can each have a `probe.ll`; a file name alone counts only if the whole checkout moved.
                let alike = kept != 1 || ours[own].digest() == theirs[other].digest() || moved;
                if alike {
                    names.insert(*other, *own);
                    ours.remove(own);
                    theirs.remove(other);
                }
            }
        }
    }
    names
}
