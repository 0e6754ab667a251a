//! A checkout with everything that a command needs to work on it.

mod admission;
mod answer_check;
mod copies;
mod departures;
mod folder_list;
mod mentions;
mod moments;
mod projects;
mod slugs;

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use admission::Admission;
pub(crate) use departures::{Departure, Departures};
pub(crate) use folder_list::{real, repository_roots, without_dots};
pub(crate) use moments::{Cut, LEFT_OUT, Moment, WORKSPACE_MARK};
pub(crate) use projects::{Exclusion, ProjectClass, ProjectClassifier};

use crate::base::config::{self, Config, Host, Profile};
use crate::base::error::{self, Result};
use crate::base::hash::Hash;
use crate::base::record::RecordMeta;
use crate::base::wiki_folder;
use crate::git::{Oid, Repo, Tree};
use crate::item::{Catalog, Item, Snapshot};
use crate::privacy::{PrivacyFilter, Scrubbed};
use crate::store::{Lock, Store};
use crate::wiki::{Page, Wiki};

pub struct Workspace {
    pub host: Host,
    pub repo: Repo,
    pub config: Config,
    pub profile: Option<Profile>,
    pub privacy: Arc<PrivacyFilter>,
    /// The items as the working tree has them.
    pub catalog: Catalog,
    pub store: Store,
    classifier: OnceCell<Arc<ProjectClassifier>>,
}

impl Workspace {
    pub fn open(host: Host) -> Result<Self> {
        Self::open_with(host, Profile::load)
    }

    pub fn open_with(
        host: Host,
        load_profile: fn(&Host) -> Result<Option<Profile>>,
    ) -> Result<Self> {
        let repo = Repo::discover(&host.cwd)?;
        let config = Config::parse(&repo.working_tree().text(config::FILE)?.unwrap_or_default())?;
        if let Some(folder) = &config.wiki {
            wiki_folder::name(folder);
        }
        let profile = load_profile(&host)?;
        let privacy = Arc::new(PrivacyFilter::new(profile.as_ref())?);
        let catalog =
            Catalog::load(&repo, &repo.working_tree(), &config.item_roots, &config.instructions)?;
        let store = Store::open(&repo.store_folder())?;
        Ok(Self {
            host,
            repo,
            config,
            profile,
            privacy,
            catalog,
            store,
            classifier: OnceCell::new(),
        })
    }

    pub fn root(&self) -> &Path {
        self.repo.root()
    }

    /// What is wrong with the set-up, though work can go on.
    pub fn warnings(&self) -> Result<Vec<String>> {
        let mut warnings = self.classifier()?.unmatched_entries(&self.store)?;
        for item in &self.catalog.unread {
            warnings.push(format!("{}, so it is left out", item.error));
        }
        for file in self.catalog.instruction_files() {
            if let Err(violation) = self.privacy.check(file.document.text()) {
                warnings.push(format!("{} holds {violation}, so no model is shown it", file.path));
            }
        }
        let pages = crate::wiki::paths::patterns();
        if self.repo.is_ignored(&format!("{pages}/a-page.md")) {
            warnings.push(format!("git ignores {pages}/, so `git add` leaves the pages out"));
        }
        Ok(warnings)
    }

    pub fn lock(&self) -> Result<Lock> {
        Lock::acquire(&self.repo.store_folder())
    }

    /// The revision that the operator named, or else the base branch's tip. None before the first
    /// commit.
    pub fn base_commit(&self, named: Option<&str>) -> Result<Option<Oid>> {
        if let Some(revision) = named {
            return self.repo.resolve(revision).map(Some);
        }
        let configured = self.config.base.as_deref();
        if let Some(branch) = self.repo.base_branch(configured)
            && let Some(tip) = self.repo.branch_tip(&branch)
        {
            return Ok(Some(tip));
        }
        match configured {
            Some(revision) => self.repo.resolve(revision).map(Some),
            None => Ok(self.repo.find("HEAD")),
        }
    }

    pub fn snapshot<'r>(&'r self, tree: Tree<'r>) -> Result<Snapshot<'r>> {
        Snapshot::new(&self.repo, tree, &self.config.item_roots, &self.config.instructions)
    }

    pub fn snapshot_at(&self, commit: Oid) -> Result<Snapshot<'_>> {
        self.snapshot(self.repo.tree(commit)?)
    }

    /// The items of [`Workspace::base_commit`].
    pub fn base_snapshot(&self, named: Option<&str>) -> Result<Option<Snapshot<'_>>> {
        self.base_commit(named)?.map(|commit| self.snapshot_at(commit)).transpose()
    }

    /// A path from the command line, as a root that reads may not leave and a path below it.
    pub fn locate(&self, path: &Path) -> Result<(PathBuf, String)> {
        let path = self.host.expand(path).canonicalize().map_err(|cause| {
            error::input(format!("cannot read {}: {cause}", path.display()), "check the path")
        })?;
        let root = if path.starts_with(self.root()) {
            self.root()
        } else {
            path.parent().unwrap_or(&path)
        };
        Ok((root.to_owned(), path.strip_prefix(root)?.to_string_lossy().into_owned()))
    }

    /// The active pages about an item that a model may see: a person may have written anything into
    /// one.
    pub fn pages_about<'w>(&self, wiki: &'w Wiki, item: &Item) -> impl Iterator<Item = &'w Page> {
        wiki.about(item).into_iter().filter(|page| self.may_show(page))
    }

    pub fn may_show(&self, page: &Page) -> bool {
        self.privacy
            .check_strictly(&format!("{} {} {}", page.slug, page.skills.join(" "), page.prose))
            .is_ok()
    }

    /// Fails for an item that holds what no model may see.
    pub fn require_clear(&self, item: &Item) -> Result<()> {
        self.privacy.check(item.document.text()).map_err(|violation| {
            error::input(
                format!("{} holds {violation}, so no model may be shown it", item.path),
                "take that out of the item",
            )
        })
    }

    /// Up to `most` of the newest records behind each page, from different conversations.
    pub fn examples<'h>(
        &self,
        pages: &[&Page],
        metas: impl Iterator<Item = &'h RecordMeta>,
        most: usize,
    ) -> Result<BTreeMap<String, Vec<Scrubbed>>> {
        let slugs: HashMap<Hash, &String> = pages
            .iter()
            .flat_map(|page| page.signatures.iter().map(|signature| (*signature, &page.slug)))
            .collect();
        let mut behind: Vec<(&String, &RecordMeta)> = metas
            .filter_map(|meta| Some((*slugs.get(&meta.id).or(slugs.get(&meta.signature))?, meta)))
            .collect();
        behind.sort_by_key(|(_, meta)| (Reverse(meta.at), meta.id));
        let mut examples: BTreeMap<String, Vec<Scrubbed>> = BTreeMap::new();
        for (slug, meta) in behind {
            let so_far = examples.entry(slug.clone()).or_default();
            if so_far.len() < most && so_far.iter().all(|record| record.meta.origin != meta.origin)
            {
                so_far.extend(self.cleared(meta.id)?);
            }
        }
        Ok(examples)
    }
}
