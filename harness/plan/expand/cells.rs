//! Combines one probe's toolchains, tools, targets and companions.

use anyhow::Result;
use itertools::Itertools;

use super::context::ProbeContext;
use super::resolver::Resolver;
use super::{candidates, companions, targets, tools};
use crate::model::CellParts;
use crate::plan::Filter;
use crate::plan::matrix::ToolchainEntry;

/// The parts of each of the probe's cells, with no variant yet.
pub async fn combinations(
    context: &ProbeContext<'_>,
    filter: &Filter,
    resolver: &mut Resolver<'_>,
) -> Result<Vec<CellParts>> {
    let mut all = Vec::new();
    for candidate in candidates::for_probe(context, filter) {
        let on_candidate = combinations_on(context, &candidate, resolver).await?;
        all.extend(on_candidate);
    }
    keep_requested_toolchains(context, &mut all);

    // Two specs can resolve to the same toolchain.
    let distinct = all
        .into_iter()
        .unique_by(|parts| (parts.column(), parts.tool.clone(), parts.target.clone()));
    Ok(distinct.collect())
}

async fn combinations_on(
    context: &ProbeContext<'_>,
    candidate: &ToolchainEntry,
    resolver: &mut Resolver<'_>,
) -> Result<Vec<CellParts>> {
    let family = &context.families()[&candidate.on.family];
    let mut combinations = Vec::new();

    for choice in tools::choices(context, family) {
        let targets = targets::for_probe(context, &choice.vendors).await;
        if targets.is_empty() {
            continue;
        }

        let wanted_tools = choice.tools_in(family);
        let toolchains = resolver.resolve(&candidate.on, wanted_tools).await?;
        for resolved in toolchains.iter() {
            let tool = tools::name_in_id(context, family, &choice, resolved.tool.as_deref());
            for target in &targets {
                let sets = companions::sets(context, candidate, target.as_ref(), resolver).await?;
                for companions in sets {
                    combinations.push(CellParts {
                        probe: context.probe.clone(),
                        toolchain: resolved.toolchain.clone(),
                        companions,
                        tool: tool.into(),
                        target: target.clone(),
                        variant: None,
                        inherited: Default::default(),
                    });
                }
            }
        }
    }
    Ok(combinations)
}

/// Applies the probe's `toolchains` key, now that the versions are known.
fn keep_requested_toolchains(context: &ProbeContext, combinations: &mut Vec<CellParts>) {
    let requested = &context.config().toolchains;
    if requested.is_empty() {
        return;
    }

    let is_requested = |parts: &CellParts| {
        requested
            .iter()
            .any(|spec| candidates::covers(spec, &parts.toolchain))
    };
    // If the key rules out every toolchain that `try` was given, the command line wins.
    if context.is_try && !combinations.iter().any(is_requested) {
        return;
    }
    combinations.retain(is_requested);
}
