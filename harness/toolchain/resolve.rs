//! From a spec to the toolchains that it means.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use itertools::Itertools;

use super::{Install, Lock, Source, Toolchains};
use crate::base::UserError;
use crate::model::{Origin, Pick, Spec, Toolchain, Version, VersionRange};

/// How long a list of versions is used before the index is asked again.
const FRESH: Duration = Duration::from_secs(20 * 3600);
/// How long the index may take when an older list would do.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(20);

/// A toolchain, and the first of the wanted tools that it has.
pub type Choice = (Toolchain, Option<String>);

impl Toolchains {
    /// What the spec means. A series gives its newest version that has one of `tools`, or else its newest.
    pub async fn resolve(
        &self,
        spec: &Spec,
        tools: &[String],
        root: &Path,
    ) -> Result<Vec<Choice>, UserError> {
        let family = &self.families[&spec.family];
        let every = self.resolve_all(spec, tools, root).await?;
        let series = |(toolchain, _): &Choice| match (&spec.pick, &toolchain.version) {
            (Pick::Range(_), Some(version)) => Some(Some(family.series_of(version))),
            (_, version) => version.as_ref().map(|_| None),
        };
        let newest =
            |choices: Vec<Choice>| choices.into_iter().max_by_key(|(_, tool)| tool.is_some());
        Ok(every
            .into_iter()
            .chunk_by(series)
            .into_iter()
            .filter_map(|(_, choices)| newest(choices.collect()))
            .collect())
    }

    /// Every version that the spec covers, oldest first.
    pub async fn resolve_all(
        &self,
        spec: &Spec,
        tools: &[String],
        root: &Path,
    ) -> Result<Vec<Choice>, UserError> {
        self.families.check_spec(spec)?;
        let local = match (&spec.pick, spec.range()) {
            (_, Some(range)) => return self.in_range(spec, &range, tools).await,
            (Pick::System, _) => self.system(spec).await,
            (Pick::Folder(folder), _) => self.folder(spec, folder, root).await?,
            _ if spec.family == Spec::HOST => {
                return Ok(vec![(
                    Toolchain::new(spec, None, Origin::Host),
                    tools.first().cloned(),
                )]);
            }
            _ => {
                let help = format!(
                    "write {spec}@system, {spec}@./folder, or a version that `crossprobe toolchains list {spec}` shows"
                );
                return Err(UserError::new(format!("`{spec}` names no version")).help(help));
            }
        };
        let tool = self.local_tool(&local, tools);
        Ok(vec![(local, tool)])
    }

    fn local_tool(&self, toolchain: &Toolchain, tools: &[String]) -> Option<String> {
        let (Origin::Folder(folder) | Origin::System(folder)) = &toolchain.origin else {
            return None;
        };
        let family = &self.families[&toolchain.family];
        let install = Install::of_folder(family, folder);
        tools
            .iter()
            .find(|tool| install.find(family, tool).is_some())
            .cloned()
    }

    async fn in_range(
        &self,
        spec: &Spec,
        range: &VersionRange,
        tools: &[String],
    ) -> Result<Vec<Choice>, UserError> {
        let family = &self.families[&spec.family];
        let in_store =
            |version: &Version| Toolchain::new(spec, Some(version.clone()), Origin::Store);
        let tool_of = |source: &Source| tools.iter().find(|tool| source.provides(tool)).cloned();
        let is_wanted =
            |source: &&Source| tool_of(source).is_some() || tools.is_empty() && !source.extra;
        let sources = || {
            family
                .sources
                .iter()
                .filter(|source| source.versions.overlaps(range))
        };
        self.used.borrow_mut().specs.insert(spec.to_string());
        let is_covered = |lock: &Lock| {
            lock.specs.contains(&spec.to_string())
                || spec.family == "gcc"
                || spec.family == "python"
        };
        if self.lock.as_ref().is_some_and(|lock| !is_covered(lock)) {
            return Err(
                UserError::new(format!("the lock file does not cover {spec}"))
                    .help("write it again with `crossprobe toolchains lock`"),
            );
        }
        // A whole version that is installed needs no index, and so no network.
        if let Pick::Version(version) = &spec.pick
            && version.parts().len() > family.series_of(version).parts().len().max(2)
            && let Some(source) = sources()
                .filter(is_wanted)
                .find(|source| self.saved_pin(&spec.family, source, version).is_some())
        {
            return Ok(vec![(in_store(version), tool_of(source))]);
        }

        let mut found: BTreeMap<Version, Choice> = BTreeMap::new();
        let mut unreachable = None;
        for source in sources()
            .filter(is_wanted)
            .chain(sources().filter(|source| !is_wanted(source) && !source.extra))
        {
            // The other sources only add versions that lack the tool, which a series does not want.
            if !is_wanted(&source) && !found.is_empty() && !matches!(spec.pick, Pick::Range(_)) {
                break;
            }
            match self.versions(&spec.family, source).await {
                Err(reason) => unreachable = unreachable.or(Some(reason)),
                Ok(versions) => {
                    for version in versions.iter().filter(|version| range.contains(version)) {
                        found
                            .entry(version.clone())
                            .or_insert_with(|| (in_store(version), tool_of(source)));
                    }
                }
            }
        }
        // Another machine would not have them, so a lock file leaves them out.
        let others = if self.lock.is_none() {
            self.others(&spec.family).await
        } else {
            Vec::new()
        };
        for (version, folder) in others.iter().filter(|(version, _)| range.contains(version)) {
            let toolchain =
                Toolchain::new(spec, Some(version.clone()), Origin::Folder(folder.clone()));
            let tool = self.local_tool(&toolchain, tools);
            if found
                .get(version)
                .is_none_or(|(_, downloaded)| downloaded.is_none() && tool.is_some())
            {
                found.insert(version.clone(), (toolchain, tool));
            }
        }

        let mut choices: Vec<_> = found.into_values().collect();
        match unreachable {
            Some(reason) if choices.is_empty() || matches!(spec.pick, Pick::Range(_)) => {
                choices.push((Toolchain::new(spec, None, Origin::Missing(reason)), None));
            }
            None if choices.is_empty() => {
                return Err(self
                    .no_such_version(spec, range, others.into_iter().map(|(version, _)| version))
                    .await);
            }
            _ => {}
        }
        Ok(choices)
    }

    async fn no_such_version(
        &self,
        spec: &Spec,
        range: &VersionRange,
        local: impl Iterator<Item = Version>,
    ) -> UserError {
        let mut all: Vec<_> = local.collect();
        for source in self.families[&spec.family]
            .sources
            .iter()
            .filter(|source| !source.extra)
        {
            all.extend(
                self.versions(&spec.family, source)
                    .await
                    .iter()
                    .flat_map(|versions| versions.iter().cloned()),
            );
        }
        let all: Vec<_> = all.into_iter().sorted().dedup().collect();
        let place =
            all.partition_point(|version| range.from.as_ref().is_some_and(|from| version < from));
        let near = all[place.saturating_sub(2)..all.len().min(place + 2)]
            .iter()
            .map(|version| format!("{}@{version}", spec.family));
        let help = match near.collect_vec() {
            near if near.is_empty() => {
                format!(
                    "no version of it can be downloaded; write {0}@system or {0}@./folder",
                    spec.family
                )
            }
            near => format!("the nearest are {}", near.join(", ")),
        };
        UserError::new(format!("there is no {spec}")).help(help)
    }

    /// The versions that a source has: from the lock file, else from the index, else as last seen.
    pub async fn versions(
        &self,
        family: &str,
        source: &Source,
    ) -> Result<Arc<Vec<Version>>, String> {
        let name = format!("{family}/{}", source.name);
        let list = || async {
            if let Some(lock) = &self.lock {
                let pinned = lock.pins.keys().filter_map(|key| {
                    key.strip_prefix(&format!("{family}@"))?
                        .strip_suffix(&format!("/{}", source.name))?
                        .parse()
                        .ok()
                });
                let versions: Vec<_> = lock
                    .versions
                    .get(&name)
                    .into_iter()
                    .flatten()
                    .cloned()
                    .chain(pinned)
                    .collect();
                if !versions.is_empty() {
                    return Ok(Arc::new(versions));
                }
            }
            let mut versions = self
                .indexed(family, source)
                .await
                .map_err(|error| format!("cannot list the versions of {family}: {error:#}"))?;
            versions.retain(|version| source.versions.contains(version));
            let versions: Vec<_> = versions.into_iter().sorted().dedup().collect();
            self.used
                .borrow_mut()
                .versions
                .insert(name.clone(), versions.clone());
            Ok(Arc::new(versions))
        };
        self.versions.get(name.clone(), list).await
    }

    async fn indexed(&self, family: &str, source: &Source) -> anyhow::Result<Vec<Version>> {
        let Some(note) = source.index_name().map(|name| format!("index/{name}.json")) else {
            return Ok(source.sha256.keys().cloned().collect());
        };
        let installed = || {
            let installs = self
                .store
                .installs()
                .into_iter()
                .map(|(manifest, _)| manifest);
            installs
                .filter(|manifest| manifest.family == family && manifest.source == source.name)
                .map(|manifest| manifest.version)
                .collect_vec()
        };
        let seen: Option<(SystemTime, Vec<Version>)> = self.store.load(&note);
        let asked = match &seen {
            Some((when, versions))
                if when.elapsed().is_ok_and(|age| age < FRESH) || self.offline =>
            {
                return Ok(versions.clone());
            }
            Some(_) => tokio::time::timeout(REFRESH_TIMEOUT, self.ask_index(source))
                .await
                .unwrap_or_else(|late| Err(late.into())),
            None => self.ask_index(source).await,
        };
        match (asked, seen.map_or_else(installed, |(_, versions)| versions)) {
            (Ok(versions), _) => {
                self.store.save(&note, &(SystemTime::now(), &versions));
                Ok(versions)
            }
            (Err(error), known) if known.is_empty() => Err(error),
            (Err(error), known) => {
                tracing::warn!(
                    "cannot list the versions of {family}, so those seen before are used: {error:#}"
                );
                Ok(known)
            }
        }
    }
}
