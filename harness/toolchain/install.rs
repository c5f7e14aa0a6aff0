//! Getting the files of a toolchain: from its folder, from the store, or into the store.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail};
use object::{Object, ObjectSection, ObjectSymbol};

use super::source::Request;
use super::store::{MANIFEST, Manifest};
use super::{Family, Source, Store, Toolchains};
use crate::base::files::write_atomic;
use crate::base::{digest, glob};
use crate::model::{Origin, Pin, Spec, TaskProgress, Toolchain, Version};

/// One part of a toolchain, on disk.
#[derive(Debug)]
pub struct Install {
    pub root: PathBuf,
    /// Its folders of programs.
    pub bin: Vec<PathBuf>,
    /// The source's name and the build, for an install in the store.
    pub pin: Option<(String, Pin)>,
    _held: Option<File>,
}

/// Which part of a toolchain is wanted.
#[derive(Clone, Copy, Debug)]
pub enum Need<'a> {
    Main,
    Companion,
    Tool(&'a str),
}

/// The paths that match a pattern in which braces may hold whole folders, or nothing.
pub(super) fn matching(base: &Path, pattern: &str) -> Vec<PathBuf> {
    match pattern
        .split_once('{')
        .and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        Some((before, (choices, after))) => choices
            .split(',')
            .flat_map(|choice| matching(base, &format!("{before}{choice}{after}")))
            .collect(),
        None => glob::paths(base, pattern).unwrap_or_default(),
    }
}

impl Install {
    pub fn of_folder(family: &Family, root: &Path) -> Self {
        let named = family
            .bin
            .iter()
            .map(|folder| root.join(folder))
            .filter(|folder| folder.is_dir());
        let mut bin: Vec<_> = named
            .chain(Some(root.join("bin")).filter(|folder| family.bin.is_empty() && folder.is_dir()))
            .collect();
        if bin.is_empty() {
            bin.push(root.to_owned());
        }
        Self {
            root: root.to_owned(),
            bin,
            pin: None,
            _held: None,
        }
    }

    /// The source that filled it, if the store did.
    pub fn source<'f>(&self, family: &'f Family) -> Option<&'f Source> {
        let name = Manifest::read(&self.root)?.source;
        family.sources.iter().find(|source| source.name == name)
    }

    pub fn program(&self, name: &str) -> Option<PathBuf> {
        let is_program = |path: &PathBuf| {
            path.metadata()
                .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        };
        // LLVM installs its test programs, such as FileCheck, apart.
        self.bin
            .iter()
            .chain([&self.root.join("libexec/llvm")])
            .map(|folder| folder.join(name))
            .find(is_program)
    }

    /// The file of a tool: a library, the program that its command starts, or the program of that name.
    pub fn find(&self, family: &Family, tool: &str) -> Option<PathBuf> {
        match family.tools.get(tool).and_then(|uses| uses.first()) {
            Some(used) if !used.library.is_empty() => used
                .library
                .iter()
                .flat_map(|pattern| matching(&self.root, pattern))
                .next(),
            used => self
                .program(tool)
                .or_else(|| self.program(used?.run.first()?.program())),
        }
    }
}

impl Toolchains {
    /// The part of the toolchain that is needed, installed if need be. `None` if the toolchain has no such part.
    pub async fn provide(
        &self,
        toolchain: &Toolchain,
        need: Need<'_>,
    ) -> Result<Option<Rc<Install>>> {
        let family = &self.families[&toolchain.family];
        let version = match (&toolchain.origin, &toolchain.version) {
            (Origin::Missing(reason), _) => bail!("{reason}"),
            (Origin::Folder(root) | Origin::System(root), _) if !root.is_dir() => {
                bail!("{} is not a folder", root.display())
            }
            (Origin::Folder(root) | Origin::System(root), _) => {
                return Ok(Some(Rc::new(Install::of_folder(family, root))));
            }
            (Origin::Store, Some(version)) => version,
            (Origin::Host | Origin::Store, _) => return Ok(None),
        };
        let suits = |source: &&Source| match need {
            Need::Main | Need::Companion => !source.extra,
            Need::Tool(tool) => source.provides(tool),
        };
        let mut sources: Vec<_> = family
            .sources
            .iter()
            .filter(|source| source.versions.contains(version))
            .filter(suits)
            .collect();
        sources.sort_by_key(|source| !(source.companion && matches!(need, Need::Companion)));
        for source in sources {
            let pin = toolchain
                .pins
                .get(&source.name)
                .cloned()
                .or_else(|| self.saved_pin(&toolchain.family, source, version));
            if pin.is_some()
                || self
                    .versions(&toolchain.family, source)
                    .await
                    .map_err(anyhow::Error::msg)?
                    .contains(version)
            {
                let key = format!(
                    "{}@{version}/{} {:?}",
                    toolchain.family,
                    source.name,
                    toolchain.pins.get(&source.name).map(Pin::digest)
                );
                let install = || async {
                    self.install(&toolchain.family, source, version, pin)
                        .await
                        .map(Rc::new)
                        .map_err(|error| format!("{error:#}"))
                };
                return self
                    .installs
                    .get(key, install)
                    .await
                    .map(Some)
                    .map_err(|reason| anyhow!("cannot install {}: {reason}", toolchain.label));
            }
        }
        Ok(None)
    }

    /// The newest toolchain of a spec that another one needs, installed.
    pub async fn provide_newest(&self, spec: &Spec) -> Result<(Toolchain, Rc<Install>)> {
        let (toolchain, _) = self
            .resolve(spec, &[], &self.store.root)
            .await?
            .pop()
            .context("no such version")?;
        let install = self
            .provide(&toolchain, Need::Main)
            .await?
            .with_context(|| format!("{spec} has no files"))?;
        Ok((toolchain, install))
    }

    /// A file of another machine's store, in this one's: its folder's name says what to install.
    pub async fn in_own_store(&self, path: &str) -> Option<String> {
        let (install, inside) = path.split_once("/installs/")?.1.split_once('/')?;
        let (toolchain, source) = self.families.iter().find_map(|(name, family)| {
            let (version, rest) = install
                .strip_prefix(name)?
                .strip_prefix('-')?
                .split_once('-')?;
            let (source, _shape) = rest.rsplit_once('-')?;
            let source = family.sources.iter().find(|own| own.name == source)?;
            Some((Toolchain::stored(name, &version.parse().ok()?), source))
        })?;
        let need = source
            .provides
            .first()
            .map_or(Need::Main, |tool| Need::Tool(tool));
        let own = self
            .provide(&toolchain, need)
            .await
            .ok()??
            .root
            .join(inside);
        own.exists().then(|| own.display().to_string())
    }

    /// The build that the lock file names or, without one, the build that was chosen here before.
    pub(super) fn saved_pin(
        &self,
        family: &str,
        source: &Source,
        version: &Version,
    ) -> Option<Pin> {
        match &self.lock {
            Some(lock) => lock.pins.get(&pin_key(family, source, version)).cloned(),
            None => self.store.load(solved_note(family, source, version)),
        }
    }

    async fn install(
        &self,
        family: &str,
        source: &Source,
        version: &Version,
        pin: Option<Pin>,
    ) -> Result<Install> {
        let name = format!("{family}-{version}-{}", source.name);
        let place = |pin: &Pin| {
            let shape = format!(
                "{} {} {:?} {:?} {:?}",
                pin.digest(),
                source.strip,
                source.only,
                source.links,
                source.symbols.keys()
            );
            self.store
                .path("installs")
                .join(format!("{name}-{}", &digest(shape.as_bytes())[..8]))
        };
        let ready = |pin: &Option<Pin>| {
            let (pin, root) = pin.as_ref().map(|pin| (pin, place(pin)))?;
            let held = Store::hold(&root)?;
            self.used
                .borrow_mut()
                .pins
                .insert(pin_key(family, source, version), pin.clone());
            Some(Install {
                pin: Some((source.name.clone(), pin.clone())),
                _held: Some(held),
                ..Install::of_folder(&self.families[family], &root)
            })
        };
        if let Some(install) = ready(&pin) {
            return Ok(install);
        }
        if self.offline {
            bail!("it is not in the store, and --offline forbids a download");
        }
        // These two stand in for what a machine lacks, so a lock file written elsewhere may not name them.
        if pin.is_none() && self.lock.is_some() && !["gcc", "python"].contains(&family) {
            bail!(
                "the lock file does not pin its `{}` part; write it again with `crossprobe toolchains lock`",
                source.name
            );
        }
        // pip may have to be installed first, which takes a turn of its own.
        let pip = if source.wheels.is_empty() {
            None
        } else {
            Some(self.pip().await?)
        };
        let _turn = self.installing.acquire().await?;
        let _lock = self.store.lock(&name).await?;
        // Another process may have installed it meanwhile.
        let pin = pin.or_else(|| self.store.load(solved_note(family, source, version)));
        if let Some(install) = ready(&pin) {
            return Ok(install);
        }

        let title = format!("installing {family}@{version} ({})", source.name);
        self.events.task(&title, TaskProgress::Started);
        let stage = self.store.stage(&name)?;
        let build = async {
            let request = Request {
                family: &self.families[family],
                source,
                version,
                title: &title,
                stage: &stage,
                pip,
            };
            let built = self.fetch(&request, pin.clone(), &place).await?;
            finish(source, &request.files())?;
            write_atomic(
                &request.files().join(MANIFEST),
                &serde_json::to_vec_pretty(&Manifest::new(family, version, &source.name, &built))?,
            )?;
            if !place(&built).join(MANIFEST).exists() {
                // What is there without a manifest is the remains of something that a user deleted.
                let _ = std::fs::remove_dir_all(place(&built));
                fs_err::create_dir_all(self.store.path("installs"))?;
                fs_err::rename(request.files(), place(&built))?;
            }
            anyhow::Ok(built)
        };
        let built = build.await;
        let _ = std::fs::remove_dir_all(&stage);
        self.events
            .task(&title, TaskProgress::Finished { ok: built.is_ok() });
        let built = built?;
        if self
            .store
            .load::<Pin>(solved_note(family, source, version))
            .is_none()
        {
            self.store
                .save(solved_note(family, source, version), &built);
        }
        ready(&Some(built)).context("it was removed as soon as it was installed")
    }

    /// Chooses a conda build for a lock file, without installing it.
    pub(super) async fn pin(&self, family: &str, version: &Version) -> Result<()> {
        let source = self.families[family]
            .sources
            .first()
            .context("the family has no source")?;
        let pin = match self.saved_pin(family, source, version) {
            Some(pin) => pin,
            None => self.solve(&self.families[family], source, version).await?,
        };
        self.used
            .borrow_mut()
            .pins
            .insert(pin_key(family, source, version), pin);
        Ok(())
    }

    /// Forgets which build was chosen for a version, so that the next install chooses afresh.
    pub fn forget(&self, manifest: &Manifest) {
        for source in self.families[&manifest.family]
            .sources
            .iter()
            .filter(|source| source.name == manifest.source)
        {
            let _ = std::fs::remove_file(self.store.path(solved_note(
                &manifest.family,
                source,
                &manifest.version,
            )));
        }
    }
}

fn pin_key(family: &str, source: &Source, version: &Version) -> String {
    format!("{family}@{version}/{}", source.name)
}

/// Two matrices may define one family differently, so the name covers what the source asks for.
fn solved_note(family: &str, source: &Source, version: &Version) -> String {
    let asked = format!(
        "{:?} {:?} {:?}",
        source.conda,
        source.wheels,
        source.sha256.get(version)
    );
    format!(
        "solved/{family}-{version}-{}-{}.json",
        source.name,
        &digest(asked.as_bytes())[..8]
    )
}

/// Adds the links and files that the source declares.
fn finish(source: &Source, root: &Path) -> Result<()> {
    for (link, target) in source
        .links
        .iter()
        .filter(|(link, _)| !root.join(link).exists())
    {
        fs_err::create_dir_all(root.join(link).with_file_name(""))?;
        fs_err::os::unix::fs::symlink(target, root.join(link))?;
    }
    for (file, from) in &source.symbols {
        let bytes = fs_err::read(root.join(&from.library))?;
        let library = object::File::parse(&*bytes).map_err(anyhow::Error::msg)?;
        let at = |name: &str| {
            let symbol = library
                .dynamic_symbols()
                .find(|symbol| symbol.name() == Ok(name))?;
            let section = library.section_by_index(symbol.section_index()?).ok()?;
            section
                .data()
                .ok()?
                .get(usize::try_from(symbol.address() - section.address()).ok()?..)
        };
        let size = at(&format!("{}_size", from.symbol))
            .and_then(|bytes| Some(u32::from_le_bytes(*bytes.first_chunk()?)));
        let data = size.and_then(|size| at(&from.symbol)?.get(..size as usize));
        write_atomic(
            &root.join(file),
            data.with_context(|| format!("{} has no {}", from.library, from.symbol))?,
        )?;
    }
    Ok(())
}
