//! A run's red cells, in the groups that a CI system is told about.

use indexmap::IndexMap;

use crate::base::text;
use crate::model::Verdict;
use crate::record::{CellResult, Run};

/// The red cells, grouped by probe and by how they ended; the gravest group first.
pub fn grouped(run: &Run) -> Vec<Vec<&CellResult>> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for recorded in run
        .cells
        .iter()
        .filter(|recorded| recorded.verdict().is_some_and(Verdict::is_red))
    {
        let Some(result) = recorded.result() else {
            continue;
        };
        let rank = (recorded.verdict(), result.outcome.precedence());
        groups
            .entry((rank, result.signature(), &recorded.cell.probe.name))
            .or_default()
            .push(recorded);
    }
    // Each cause is named once before any is named for a second probe, since the lists get cut.
    let mut seen = std::collections::HashMap::new();
    let mut ranked = Vec::new();
    for ((rank, signature, _), cells) in groups {
        ranked.push((
            (
                *seen
                    .entry(signature)
                    .and_modify(|times| *times += 1)
                    .or_insert(0),
                rank,
            ),
            cells,
        ));
    }
    ranked.sort_by_key(|(order, _)| *order);
    ranked.into_iter().map(|(_, cells)| cells).collect()
}

/// `a.ll::llvm@19.1.7::llc::sm_80 and 2 more cells`
pub fn title(cells: &[&CellResult]) -> String {
    let more =
        (cells.len() > 1).then(|| format!(" and {}", text::count(cells.len() - 1, "more cell")));
    format!("{}{}", cells[0].cell.id, more.unwrap_or_default())
}
