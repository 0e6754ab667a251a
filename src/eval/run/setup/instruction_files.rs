//! The instruction files of a run that tests one of them or stages real work. They go where the
//! repository has them, so that the agent finds them by itself.

use std::collections::BTreeMap;
use std::path::Path;

use crate::agent::Installed;
use crate::base::config::AgentKind;
use crate::base::error::Result;
use crate::base::frontmatter::Document;
use crate::base::hash::digest;
use crate::eval::Evaluator;
use crate::git::{File, Tree};
use crate::item::instructions::names::{
    self, AGENTS, AGENTS_OVERRIDE, CLAUDE, GEMINI, INNER_CLAUDE,
};
use crate::item::instructions::{imports, sole_import};
use crate::item::{Catalog, Item, Kind};

#[derive(Debug, Clone)]
enum Entry {
    Text(Document),
    /// To this path, from the top of the repository.
    Link(String),
}

/// By path from the top of the repository.
#[derive(Debug, Clone, Default)]
pub(super) struct InstructionFiles(BTreeMap<String, Entry>);

impl InstructionFiles {
    /// All but the file under test, of which `versions` are run. What cannot be sent is left out,
    /// with a line in `warnings`.
    pub(super) fn around(
        evaluator: &Evaluator,
        tree: &Tree,
        catalog: &Catalog,
        versions: &[&Item],
        warnings: &mut Vec<String>,
    ) -> Self {
        let mut pending = Vec::new();
        for file in catalog.instruction_files().iter().chain(versions.iter().copied()) {
            pending.push(file.path.clone());
            pending.extend(file.aliases.iter().cloned());
            pending.extend(imports(&file.path, &file.document));
        }
        let mut files = BTreeMap::new();
        while let Some(path) = pending.pop() {
            let is_tested = versions.iter().any(|version| version.path == path);
            if is_tested || files.contains_key(&path) || !tree.is_file(&path) {
                continue;
            }
            match read(evaluator, tree, &path) {
                Ok(None) => {}
                Ok(Some(entry)) => {
                    match &entry {
                        Entry::Text(document) => pending.extend(imports(&path, document)),
                        Entry::Link(target) => pending.push(target.clone()),
                    }
                    files.insert(path, entry);
                }
                Err(cause) => {
                    warnings
                        .push(format!("an instruction file is left out of eval runs: {cause:#}"));
                }
            }
        }
        Self(files)
    }

    pub(super) fn digest(&self) -> String {
        digest(self.0.iter().map(|(path, entry)| match entry {
            Entry::Text(document) => format!("{path}\n{}", document.text().replace('\r', "")),
            Entry::Link(target) => format!("{path} -> {target}"),
        }))
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    /// Writes them with one version of the `tested` file, or with none. Gives those that the agent
    /// loads as it starts.
    pub(super) fn stage(
        &self,
        agent: AgentKind,
        tested: Option<&Item>,
        workspace: &Path,
    ) -> Result<Vec<Installed>> {
        let mut files = self.clone();
        if let Some(tested) = tested {
            files.0.insert(tested.path.clone(), Entry::Text(tested.document.clone()));
        }
        // Claude Code falls back on AGENTS.md, but not when it is confined as it is here.
        if agent == AgentKind::Claude
            && files.first_of(&[CLAUDE, INNER_CLAUDE, AGENTS]) == Some(AGENTS)
        {
            files.append(CLAUDE, &format!("@{AGENTS}"));
        }
        let mut loaded = files.loaded_at_start(agent);
        if let Some(tested) = tested
            && !loaded.contains(&tested.path)
        {
            match files.entry_point(agent) {
                Some(entry_point) => files.move_into(entry_point, &tested.path, &loaded),
                None => loaded.extend(files.with_imports(vec![tested.path.clone()], &loaded)),
            }
        }
        files.write(workspace)?;
        // The one under test comes first, as among the items.
        loaded.sort_by_key(|path| tested.is_none_or(|tested| tested.path != *path));
        Ok(loaded.into_iter().map(|path| installed(workspace, path)).collect())
    }

    /// The real path of the file at `path`, and its text.
    fn resolve<'a>(&'a self, path: &'a str) -> Option<(&'a str, &'a Document)> {
        let real = match self.0.get(path)? {
            Entry::Link(target) => target,
            Entry::Text(_) => path,
        };
        match self.0.get(real)? {
            Entry::Text(document) => Some((real, document)),
            Entry::Link(_) => None,
        }
    }

    fn first_of(&self, paths: &[&'static str]) -> Option<&'static str> {
        paths.iter().copied().find(|path| self.resolve(path).is_some())
    }

    /// The file that `agent` loads from the top folder. The other back ends are handed each file.
    fn entry_point(&self, agent: AgentKind) -> Option<&'static str> {
        match agent {
            AgentKind::Claude => Some(CLAUDE),
            AgentKind::Codex => self.first_of(&[AGENTS_OVERRIDE]).or(Some(AGENTS)),
            AgentKind::Gemini => Some(GEMINI),
            AgentKind::Opencode => self.first_of(&[AGENTS, CLAUDE]).or(Some(AGENTS)),
            AgentKind::Command | AgentKind::Text => None,
        }
    }

    fn loaded_at_start(&self, agent: AgentKind) -> Vec<String> {
        let entry_point = Vec::from_iter(self.entry_point(agent).map(str::to_owned));
        let mut claudes = vec![CLAUDE.to_owned(), INNER_CLAUDE.to_owned()];
        claudes.extend(self.0.keys().filter(|path| self.is_rule_for_all_files(path)).cloned());
        match agent {
            AgentKind::Codex | AgentKind::Opencode => {
                let files = entry_point.iter().filter_map(|path| self.resolve(path));
                files.map(|(real, _)| real.to_owned()).collect()
            }
            AgentKind::Gemini => self.with_imports(entry_point, &[]),
            AgentKind::Claude => self.with_imports(claudes, &[]),
            AgentKind::Command | AgentKind::Text => {
                claudes.extend([AGENTS, AGENTS_OVERRIDE, GEMINI].map(String::from));
                let mut loaded = self.with_imports(claudes, &[]);
                loaded.retain(|path| !self.is_only_an_import(path));
                loaded
            }
        }
    }

    fn is_rule_for_all_files(&self, path: &str) -> bool {
        names::is_rule(path)
            && names::scope(path).is_empty()
            && self.resolve(path).is_some_and(|(_, document)| document.get("paths").is_none())
    }

    fn is_only_an_import(&self, path: &str) -> bool {
        let Some((_, document)) = self.resolve(path) else { return false };
        sole_import(path, document).is_some()
    }

    /// The real paths of `paths` and of what they import, except those that are `known`.
    fn with_imports(&self, mut paths: Vec<String>, known: &[String]) -> Vec<String> {
        /// Claude Code follows no more imports than this in a row.
        const HOPS: usize = 4;
        let mut found: Vec<String> = Vec::new();
        for _ in 0..=HOPS {
            let mut imported = Vec::new();
            for (real, document) in paths.iter().filter_map(|path| self.resolve(path)) {
                if !found.iter().chain(known).any(|path| path == real) {
                    found.push(real.to_owned());
                    imported.extend(imports(real, document));
                }
            }
            paths = imported;
        }
        found
    }

    /// An agent loads a nested file or a rule for some paths only once it works there, and
    /// another agent's file never. A run without the text would measure nothing, so the text
    /// moves into the file that the agent does load.
    fn move_into(&mut self, entry_point: &str, tested: &str, loaded: &[String]) {
        for path in self.with_imports(vec![tested.to_owned()], loaded) {
            if let Some(Entry::Text(document)) = self.0.remove(&path) {
                // Its imports are moved too, and from here they would lead elsewhere.
                let text = without_import_marks(document.text());
                self.append(entry_point, &format!("Instructions from {path}:\n\n{text}"));
            }
        }
    }

    fn append(&mut self, path: &str, addition: &str) {
        let (real, text) = match self.resolve(path) {
            Some((real, document)) => (real, format!("{}\n\n{addition}", document.text())),
            None => (path, addition.to_owned()),
        };
        self.0.insert(real.to_owned(), Entry::Text(Document::parse(text)));
    }

    fn write(&self, workspace: &Path) -> Result<()> {
        for path in self.0.keys() {
            let Some((real, document)) = self.resolve(path) else { continue };
            let target = workspace.join(path);
            clear(&target)?;
            if real == path {
                File::from(document.text().to_owned()).write_to(&target)?;
            } else {
                std::fs::create_dir_all(target.with_file_name(""))?;
                let up = "../".repeat(path.matches('/').count());
                std::os::unix::fs::symlink(up + real, target)?;
            }
        }
        Ok(())
    }
}

/// Removes what a case has put where an instruction file belongs.
pub(super) fn clear(path: &Path) -> Result<()> {
    if path.is_symlink() || path.is_file() {
        std::fs::remove_file(path)?;
    }
    Ok(())
}

fn without_import_marks(text: &str) -> String {
    crate::regex!(r"(^|\s)@(\S+\.md)\b").replace_all(text, "$1$2").into_owned()
}

/// None for a file that is not the team's. Fails for one that no model may be shown.
fn read(evaluator: &Evaluator, tree: &Tree, path: &str) -> Result<Option<Entry>> {
    let is_private = matches!(tree, Tree::Working(_)) && evaluator.workspace.repo.is_ignored(path);
    if is_private || names::is_off_limits(path) {
        return Ok(None);
    }
    let filter = &evaluator.supervisor.filter;
    let real = tree.real_path(path)?;
    if real != path {
        filter.check_text(format_args!("the name of {path}"), path)?;
        return Ok(Some(Entry::Link(real)));
    }
    let text = tree.text(path)?.unwrap_or_default();
    filter.check_file(path, path, text.as_bytes())?;
    Ok(Some(Entry::Text(Document::parse(text))))
}

fn installed(workspace: &Path, path: String) -> Installed {
    Installed {
        kind: Kind::Instructions,
        path: workspace.join(&path),
        name: path,
        names: Vec::new(),
        is_unlisted: true,
    }
}
