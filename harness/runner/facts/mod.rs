//! Gathering the facts of this machine and of its tools.

use crate::model::facts::variables;
use crate::model::{FactKind, Facts, Resource};
use crate::worker::{Workers, current_limit};
pub mod host;
pub mod tool;

/// This machine, as a worker sees it. `record` names further variables whose values are kept.
pub async fn of_machine(workers: &Workers, record: &[String]) -> Facts {
    let mut facts = Facts::default();
    facts.0.insert(FactKind::Env, variables::recorded(record));
    for (resource, name, ..) in Resource::ALL {
        facts.set(FactKind::Limit, name, current_limit(resource).0.to_string());
    }
    host::gather(&mut facts, workers).await;
    facts
}
