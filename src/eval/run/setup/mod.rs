//! Sets up each run outside the repository: the arm's items as a plugin, and a fresh workspace.

mod attempt;
mod copies;
mod ending;
mod history;
mod instruction_files;
mod left_out;
mod steps;
mod workspace;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use copies::Copies;
use instruction_files::InstructionFiles;
use left_out::LeftOut;
pub(crate) use left_out::is_for_an_agent;
use serde_json::json;
use tempfile::TempDir;

use super::check_item;
use super::plugin_files::shared_files;
use crate::agent::{CheckedFolder, Installed, Supervisor, names_tool};
use crate::base::error::Result;
use crate::base::hash::digest;
use crate::eval::Evaluator;
use crate::eval::gate::Arm;
use crate::eval::suite::{self, Case};
use crate::git::{File, Tree, join};
use crate::item::instructions::names::{is_loaded_by_name, is_markdown};
use crate::item::plugin::MANIFEST;
use crate::item::{Bundle, Catalog, Item, Kind, digest_files};

/// The plugin's name, for items that are not in one.
const NO_PLUGIN: &str = "project";

pub struct RunSetup {
    pub candidate: Bundle,
    pub incumbent: Option<Bundle>,
    /// The items that a user of this one would have too. They are installed in every arm.
    others: Vec<Bundle>,
    /// But for the item, where that is one.
    instruction_files: InstructionFiles,
    /// To be given once a run needs those files.
    instruction_warnings: Vec<String>,
    copies: Copies,
    plugin_name: String,
    /// The plugin's files that belong to no item.
    shared_files: BTreeMap<String, File>,
    granted: Vec<String>,
    trusted: bool,
    hidden: Vec<PathBuf>,
    /// The digest of all that the arms share.
    surroundings: String,
    shared_plugins: Mutex<BTreeMap<Arm, (TempDir, CheckedFolder)>>,
}

impl RunSetup {
    /// `tree` and `catalog` give the other items.
    pub fn new(
        evaluator: &Evaluator,
        tree: &Tree,
        catalog: &Catalog,
        candidate: Bundle,
        incumbent: Option<Bundle>,
    ) -> Result<Self> {
        evaluator.admit_item(&candidate)?;
        if let Some(incumbent) = &incumbent {
            evaluator.admit_item(incumbent).map_err(|cause| cause.context("as the base has it"))?;
        }
        let item = &candidate.item;
        let others = other_items(evaluator, tree, catalog, item);
        let plugin_name = item.plugin.clone().unwrap_or_else(|| NO_PLUGIN.to_owned());
        let versions: Vec<&Bundle> = [&candidate].into_iter().chain(&incumbent).collect();
        let installed =
            versions.iter().copied().chain(&others).filter(|bundle| is_in_plugin(bundle));
        let mut shared_files = shared_files(evaluator, tree, catalog, item, installed)?;
        let mut shared = Vec::new();
        let mut instruction_warnings = Vec::new();
        let tested = versions.iter().map(|version| &version.item);
        let tested: Vec<&Item> = tested.filter(|item| item.kind == Kind::Instructions).collect();
        let instruction_files =
            InstructionFiles::around(evaluator, tree, catalog, &tested, &mut instruction_warnings);
        if item.kind == Kind::Instructions {
            // A skill that points at the file would bring its present text into every arm.
            shared_files.retain(|path, _| *path != item.path && !is_loaded_by_name(path));
            shared.push(instruction_files.digest());
        }
        let mut staged: BTreeSet<String> = instruction_files.paths().cloned().collect();
        let mut endings = BTreeSet::new();
        for Bundle { item, files, .. } in &versions {
            for path in files.keys().filter(|path| is_markdown(path)) {
                staged.insert(join(item.folder(), path));
                if item.kind != Kind::Instructions {
                    endings.insert(history::last_two_parts(item, path));
                }
            }
        }
        let classifier = Arc::clone(evaluator.workspace.classifier()?);
        for Bundle { item: other, .. } in &others {
            let frontmatter = other.document.header().unwrap_or_default().replace('\r', "");
            shared.push(format!("{} {frontmatter}", other.name));
        }
        shared.extend([
            item.name.clone(),
            plugin_name.clone(),
            digest_files(&shared_files),
            format!("{:?} {}", evaluator.tools, evaluator.trusted),
        ]);
        let repo = &evaluator.workspace.repo;
        Ok(Self {
            candidate,
            incumbent,
            others,
            instruction_files,
            instruction_warnings,
            copies: Copies::new(repo.root(), LeftOut { staged, endings, classifier }),
            plugin_name,
            shared_files,
            granted: evaluator.tools.clone(),
            trusted: evaluator.trusted,
            hidden: vec![repo.root().to_owned(), repo.store_folder()],
            surroundings: digest(shared),
            shared_plugins: Mutex::default(),
        })
    }

    /// [`Self::surroundings`], and the instruction files if any of `cases` is run with them.
    pub fn surroundings_of(&self, cases: &[Case]) -> String {
        if cases.iter().any(Case::is_staged) {
            return digest([&self.surroundings, &self.instruction_files.digest()]);
        }
        self.surroundings.clone()
    }

    /// The name and digest of each other item that is installed.
    pub fn other_versions(&self) -> Vec<String> {
        self.others.iter().map(|other| format!("{} {}", other.item.name, other.digest)).collect()
    }

    pub fn item(&self) -> &Item {
        &self.candidate.item
    }

    fn bundle(&self, arm: Arm) -> Option<&Bundle> {
        match arm {
            Arm::Candidate => Some(&self.candidate),
            Arm::Incumbent => self.incumbent.as_ref(),
            Arm::Without => None,
        }
    }

    /// All that is in an arm's plugin.
    fn bundles(&self, arm: Arm) -> impl Iterator<Item = &Bundle> {
        self.bundle(arm).into_iter().chain(&self.others).filter(|bundle| is_in_plugin(bundle))
    }

    pub fn digest(&self, arm: Arm) -> &str {
        match self.bundle(arm) {
            Some(bundle) => &bundle.digest,
            None => "none",
        }
    }

    pub fn grants(&self, tool: &str) -> bool {
        names_tool(&self.granted, tool)
    }

    /// Whether these other items are still as a cached run had them.
    pub fn still_has(&self, digests: &BTreeMap<String, String>) -> bool {
        digests.iter().all(|(id, digest)| {
            self.others.iter().any(|other| other.item.id == *id && other.digest == *digest)
        })
    }

    /// An arm's runs share one plugin folder, unless the agent could write to it.
    fn plugin(&self, supervisor: &Supervisor, arm: Arm, run: &Path) -> Result<CheckedFolder> {
        if !self.granted.is_empty() || self.trusted {
            return self.install(supervisor, arm, &run.join("plugins"));
        }
        let mut shared = self.shared_plugins.lock().expect("no holder panics");
        if let Some((_, plugin)) = shared.get(&arm) {
            return Ok(plugin.clone());
        }
        let folder = supervisor.scratch()?;
        let plugin = self.install(supervisor, arm, folder.path())?;
        shared.insert(arm, (folder, plugin.clone()));
        Ok(plugin)
    }

    fn install(&self, supervisor: &Supervisor, arm: Arm, parent: &Path) -> Result<CheckedFolder> {
        let plugin = parent.join(&self.plugin_name);
        let mut manifest = json!({ "name": self.plugin_name });
        let elsewhere = self.bundles(arm).filter_map(|bundle| own_layout(&bundle.item));
        let listed: Vec<String> = elsewhere.map(|folder| format!("./{folder}")).collect();
        if !listed.is_empty() {
            manifest["skills"] = listed.into();
        }
        File::from(manifest.to_string()).write_to(&plugin.join(MANIFEST))?;
        for (path, file) in &self.shared_files {
            file.write_to(&plugin.join(path))?;
        }
        for bundle in self.bundles(arm) {
            let item = &bundle.item;
            let main = plugin.join(place(item));
            for (path, file) in &suite::without_suites(&bundle.files) {
                if path == item.file_name() {
                    file.write_to(&main)?;
                } else {
                    file.write_to(&main.with_file_name(path))?;
                }
            }
        }
        supervisor.filter.check_folder("the plugin", &plugin)
    }
}

fn is_in_plugin(bundle: &Bundle) -> bool {
    bundle.item.kind != Kind::Instructions
}

/// One that cannot be loaded or sent is left out: its trouble must not stop this item's turn.
fn other_items(evaluator: &Evaluator, tree: &Tree, catalog: &Catalog, item: &Item) -> Vec<Bundle> {
    let mut others = Vec::new();
    // One plugin holds one item of each kind and name.
    let mut taken = HashSet::from([(item.kind, &item.name)]);
    for other in
        catalog.installed_with(item).filter(|other| taken.insert((other.kind, &other.name)))
    {
        match load_sendable(evaluator, tree, other) {
            Ok(bundle) => others.push(bundle),
            Err(cause) => {
                let warning = format!("`{}` is left out of eval runs: {cause:#}", other.id);
                evaluator.supervisor.warn_once(&warning);
            }
        }
    }
    others
}

fn load_sendable(evaluator: &Evaluator, tree: &Tree, item: &Item) -> Result<Bundle> {
    let bundle = Bundle::load(&evaluator.workspace.repo, tree, item)?;
    check_item(&evaluator.supervisor.filter, &bundle)?;
    Ok(bundle)
}

/// Where an item's main file goes in a plugin.
fn place(item: &Item) -> String {
    match (item.kind, own_layout(item)) {
        (Kind::Skill, Some(folder)) => format!("{folder}/SKILL.md"),
        (Kind::Skill, None) => format!("skills/{}/SKILL.md", item.name),
        (kind, _) => format!("{}/{}.md", kind.folder(), item.name),
    }
}

/// A skill's folder below its root, if that is not `skills/NAME`. It is installed at the same
/// place, so that its relative paths hold.
fn own_layout(item: &Item) -> Option<&str> {
    let folder = item.folder().strip_prefix(&join(&item.root, ""))?;
    let is_plain = folder.strip_prefix("skills/") == Some(&item.name) || folder.starts_with('.');
    let is_named_for_it = folder.rsplit('/').next() == Some(&item.name);
    if item.kind == Kind::Skill && is_named_for_it && !is_plain { Some(folder) } else { None }
}

fn installed(item: &Item, plugin: &Path) -> Installed {
    Installed {
        name: item.name.clone(),
        kind: item.kind,
        path: plugin.join(place(item)),
        names: item.names().map(str::to_owned).collect(),
        is_unlisted: item.document.string("user_invocable").is_some_and(|flag| flag == "false"),
    }
}
