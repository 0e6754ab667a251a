//! A repository's items, and which of them a name means.

use foldhash::{HashMap, HashMapExt};

use super::instructions::Instructions;
use super::new_skill::NewSkills;
use super::search::find_items;
use super::{Item, Kind, bare_name};
use crate::base::error::{self, Result};
use crate::base::record::ItemUse;
use crate::base::text::nearest;
use crate::git::{Repo, Tree};

#[derive(Debug, Clone, Default)]
pub struct Catalog {
    /// In the order of their ids. Of the instruction files, only the listed ones are here.
    pub items: Vec<Item>,
    /// The item roots and plugin folders that exist.
    pub roots: Vec<String>,
    /// Items whose main file cannot be read. The others go on without them.
    pub unread: Vec<UnreadItem>,
    instructions: Instructions,
    /// Each further plugin that has an item of another one, with that item's path.
    shared: Vec<(String, String)>,
    new_skills: NewSkills,
    /// Places in `items`, by each lower-case name that an agent may use.
    by_name: HashMap<String, Vec<usize>>,
    by_path: HashMap<String, usize>,
}

#[derive(Debug, Clone)]
pub struct UnreadItem {
    pub name: String,
    pub path: String,
    /// What is wrong, and what to do.
    pub error: error::Error,
}

impl Catalog {
    /// `listed` has the globs of the instruction files that count as items.
    pub fn load(
        repo: &Repo,
        tree: &Tree,
        root_patterns: &[String],
        listed: &[String],
    ) -> Result<Self> {
        let found = find_items(repo, tree, root_patterns)?;
        let mut items = found.items;
        give_ids(&mut items);
        let new_skills = NewSkills::of(repo, tree, &items, root_patterns);
        let instructions = Instructions::load(repo, tree, listed, &items)?;
        items
            .extend(instructions.files.iter().filter(|file| instructions.is_listed(file)).cloned());
        let mut unread = found.unread;
        unread.extend(instructions.unread().cloned());
        Ok(Self {
            roots: found.roots,
            shared: found.shared,
            unread,
            instructions,
            new_skills,
            ..Self::of(items)
        })
    }

    pub fn of(mut items: Vec<Item>) -> Self {
        items.sort_by(|a, b| a.id.cmp(&b.id));
        let mut catalog = Self::default();
        for (place, item) in items.iter().enumerate() {
            catalog.by_path.insert(item.path.clone(), place);
            catalog.by_path.insert(item.location().to_owned(), place);
            if item.kind == Kind::Instructions {
                for alias in &item.aliases {
                    catalog.by_path.insert(alias.clone(), place);
                }
                continue;
            }
            for name in item.names() {
                let places = catalog.by_name.entry(bare_name(name).to_lowercase()).or_default();
                if places.last() != Some(&place) {
                    places.push(place);
                }
            }
        }
        Self { items, ..catalog }
    }

    /// Every instruction file in force, listed or not, and the Markdown files that they import.
    /// A link or a one-line import is there as the file that it leads to.
    pub fn instruction_files(&self) -> &[Item] {
        &self.instructions.files
    }

    /// The listed plain paths at which an instruction file may be created.
    pub fn startable_instructions(&self) -> Vec<String> {
        self.instructions.startable_paths()
    }

    /// Whether [`Catalog::absent`] gives something that may be created: a listed instruction file
    /// that hides no other, or a skill with a usable name.
    pub fn can_start(&self, name: &str) -> bool {
        let is_new_skill = super::is_valid_name(name) && !super::is_instructions_id(name);
        self.find(name).is_none() && (is_new_skill || self.instructions.startable(name).is_some())
    }

    /// Every item that an agent could mean by `name`, whatever its prefix.
    pub fn called(&self, name: &str) -> impl Iterator<Item = &Item> {
        // A trace lists hundreds of names, and nearly all are in lower case already.
        let name = bare_name(name);
        let places = if name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
            self.by_name.get(name)
        } else {
            self.by_name.get(&name.to_lowercase())
        };
        places.into_iter().flatten().map(|&place| &self.items[place])
    }

    pub fn at(&self, mut path: &str) -> Option<&Item> {
        while let Some(rest) = path.strip_prefix("./") {
            path = rest;
        }
        let path = path.trim_end_matches('/');
        self.by_path.get(path).filter(|_| !path.is_empty()).map(|&place| &self.items[place])
    }

    /// The item that a page, a proposal or a note means by `name`.
    pub fn find(&self, name: &str) -> Option<&Item> {
        // Most names in a trace are other people's.
        if self.called(name).next().is_none() {
            return self.at(name);
        }
        let meant = || self.called(name).filter(|item| item.is_meant_by(name));
        // A file's own name counts for more than another file's frontmatter.
        let by_file = || meant().find(|item| item.name.eq_ignore_ascii_case(bare_name(name)));
        self.at(name).or_else(by_file).or_else(|| meant().next())
    }

    /// The same item as `item` of another tree: at its path, or else moved.
    pub fn counterpart(&self, item: &Item) -> Option<&Item> {
        let has_moved = |ours: &&Item| ours.kind == item.kind && ours.id == item.id;
        self.at(&item.path).or_else(|| self.called(&item.name).find(has_moved))
    }

    /// Our item behind a use in a trace, unless that was a namesake.
    pub fn ours(&self, used: &ItemUse) -> Option<&Item> {
        if used.namesake {
            return None;
        }
        self.fired(&used.name, used.is_agent)
    }

    /// The item that best fits what an agent called it, and how it started it.
    pub fn fired(&self, name: &str, as_agent: bool) -> Option<&Item> {
        let prefix = name.trim_start_matches('/').rsplit_once(':').map(|(prefix, _)| prefix);
        let fit = |item: &&Item| {
            let has_prefix = match prefix {
                Some(prefix) => item.has_prefix(prefix),
                None => item.plugin.is_none(),
            };
            (has_prefix, (item.kind == Kind::Agent) == as_agent, item.has_bare_name)
        };
        let best = self.called(name).max_by_key(fit)?;
        // Among several, a prefix that none of them has is somebody else's plugin.
        let is_anothers =
            prefix.is_some_and(|prefix| !best.has_prefix(prefix)) && best.id != best.name;
        if is_anothers { None } else { Some(best) }
    }

    /// The other items that a user of `item` has: those of its plugin, or those that are in none.
    pub fn installed_with(&self, item: &Item) -> impl Iterator<Item = &Item> {
        let installable = self.items.iter().filter(|other| other.kind != Kind::Instructions);
        installable.filter(|other| {
            let mut shared = self.shared.iter();
            let is_shared = shared
                .any(|(plugin, path)| item.plugin.as_ref() == Some(plugin) && *path == other.path);
            (other.plugin == item.plugin || is_shared) && other.path != item.path
        })
    }

    pub fn unread(&self, name: &str) -> Option<&UnreadItem> {
        self.unread
            .iter()
            .find(|item| item.path == name || item.name.eq_ignore_ascii_case(bare_name(name)))
    }

    /// What does not exist yet, where it would be loaded from: a listed instruction file, or else
    /// a skill.
    pub fn absent(&self, name: &str) -> Item {
        if let Some(file) = self.instructions.startable(name) {
            return file;
        }
        self.new_skills.item(name)
    }

    /// The item that the operator named: by path, as `PLUGIN:NAME`, or by a name with one meaning.
    pub fn require(&self, name: &str) -> Result<&Item> {
        if let Some(item) = self.at(name) {
            return Ok(item);
        }
        let prefix = name.rsplit_once(':').map(|(prefix, _)| prefix.trim_start_matches('/'));
        let mut meant: Vec<&Item> = self.called(name).collect();
        meant.retain(|item| prefix.is_none_or(|prefix| item.may_have_prefix(prefix)));
        if name.trim_start_matches('/').contains('/') {
            meant.clear();
        }
        if let Some(item) = meant.iter().find(|item| item.id == name) {
            return Ok(item);
        }
        match (&meant[..], self.unread(name)) {
            ([item], _) => Ok(item),
            ([], Some(unread)) => Err(unread.error.clone().into()),
            ([], None) => Err(self.unknown(name)),
            (several, _) => {
                let ids: Vec<&str> = several.iter().map(|item| item.id.as_str()).collect();
                let message = format!("{} items are called `{name}`", ids.len());
                Err(error::input(message, format!("name one of {}", ids.join(", "))))
            }
        }
    }

    fn unknown(&self, name: &str) -> anyhow::Error {
        if let Some(refusal) = self.instructions.refusal(name) {
            return refusal;
        }
        let hint = match nearest(name, self.items.iter().map(|item| item.id.as_str())) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "items are skills/NAME/SKILL.md, commands/NAME.md and agents/NAME.md below \
                     `item_roots`, unless git ignores them"
                .into(),
        };
        error::input(format!("this repository has no item called `{name}`"), hint)
    }
}

/// Items that share a name go by `PLUGIN:NAME` or, where that is shared too, by their path.
fn give_ids(items: &mut [Item]) {
    let mut namesakes: HashMap<String, Vec<usize>> = HashMap::new();
    for (place, item) in items.iter().enumerate() {
        namesakes.entry(item.name.to_lowercase()).or_default().push(place);
    }
    for places in namesakes.into_values().filter(|places| places.len() > 1) {
        for &place in &places {
            let item = &items[place];
            let in_its_plugin = places.iter().filter(|&&other| items[other].plugin == item.plugin);
            items[place].id = match &item.plugin {
                Some(plugin) if in_its_plugin.count() == 1 => format!("{plugin}:{}", item.name),
                _ if item.location().is_empty() => item.path.clone(),
                _ => item.location().to_owned(),
            };
            items[place].has_bare_name = place == places[0];
        }
    }
}
