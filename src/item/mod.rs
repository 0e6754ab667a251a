//! Skills, commands, agents and instruction files.

mod bundle;
mod catalog;
pub(crate) mod instructions;
mod new_skill;
pub(crate) mod plugin;
mod search;
mod snapshot;
mod version;
mod wiki_mention;

pub use bundle::Bundle;
pub(crate) use bundle::digest_files;
pub use catalog::Catalog;
pub(crate) use catalog::UnreadItem;
pub(crate) use new_skill::agents_with_files_in;
pub(crate) use search::name_at;
use serde::{Deserialize, Serialize};
pub(crate) use snapshot::Snapshot;
pub(crate) use version::{Versions, version};
pub(crate) use wiki_mention::wiki_mention;

use crate::base::frontmatter::Document;
use crate::base::record::RecordMeta;
use crate::git::{Changes, File};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Skill,
    Command,
    Agent,
    /// A file that agents always load, such as CLAUDE.md. It has no trigger.
    Instructions,
}

impl Kind {
    /// The kinds that fire, and that a plugin can hold.
    pub const ALL: [Self; 3] = [Self::Skill, Self::Command, Self::Agent];

    /// The tool with which Claude Code fires such an item, and the key of its input that names it.
    pub fn firing_call(self) -> (&'static str, &'static str) {
        if self == Self::Agent { ("Agent", "subagent_type") } else { ("Skill", "skill") }
    }

    pub fn folder(self) -> &'static str {
        match self {
            Self::Skill => "skills",
            Self::Command => "commands",
            Self::Agent => "agents",
            Self::Instructions => "instructions",
        }
    }
}

/// An item is a kind and a path. Several may have one name.
#[derive(Debug, Clone)]
pub struct Item {
    /// What people, pages and proposals call it: the shortest of its name, `PLUGIN:NAME` and its
    /// path that means no other item. An instruction file's is always its path, as is its name.
    pub id: String,
    /// Of its file or, for a skill, its folder. This is what an agent calls it.
    pub name: String,
    pub kind: Kind,
    /// Its main file.
    pub path: String,
    /// The folder of its plugin, or the one that holds its `skills/`, `commands/` or `agents/`.
    pub root: String,
    pub plugin: Option<String>,
    /// A page or a suite that gives only the name means this item: it is the first of that name.
    pub has_bare_name: bool,
    /// The other paths that mean this instruction file: links to it, one-line imports of it, and
    /// missing files that would hide it. For a skill that does not exist yet, the links to make.
    pub aliases: Vec<String>,
    pub document: Document,
}

impl Item {
    /// A skill that does not exist yet, at the place that it would have below `root`.
    pub fn absent(name: &str, root: &str) -> Self {
        Self {
            id: name.to_owned(),
            name: name.to_owned(),
            kind: Kind::Skill,
            path: crate::git::join(root, &format!("skills/{name}/SKILL.md")),
            root: root.to_owned(),
            plugin: None,
            has_bare_name: true,
            aliases: Vec::new(),
            document: Document::parse(""),
        }
    }

    /// A skill's folder, or another item's file.
    pub fn location(&self) -> &str {
        if self.kind == Kind::Skill { self.folder() } else { &self.path }
    }

    /// The links to commit with a new skill, so that every agent in use finds it.
    pub(crate) fn links(&self) -> Changes {
        let mut links = Changes::new();
        if self.kind == Kind::Skill {
            for path in &self.aliases {
                let up = "../".repeat(path.matches('/').count());
                links.insert(path.clone(), File::link_to(up + self.folder()));
            }
        }
        links
    }

    /// Its file's name and its frontmatter's: agents differ in which they use.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.name.as_str()).chain(self.declared_name())
    }

    /// Whether an agent puts `prefix` before its name: its plugin's, or a command's folders.
    fn has_prefix(&self, prefix: &str) -> bool {
        let last = prefix.rsplit(':').next().unwrap_or(prefix);
        let in_folder = self.kind != Kind::Skill && self.folder().rsplit('/').next() == Some(last);
        match &self.plugin {
            Some(plugin) => {
                plugin.eq_ignore_ascii_case(prefix) || in_folder && prefix.starts_with(plugin)
            }
            None => in_folder,
        }
    }

    /// An item that is in no plugin here may be installed as part of any.
    fn may_have_prefix(&self, prefix: &str) -> bool {
        self.has_prefix(prefix) || self.plugin.is_none() && self.id == self.name
    }

    /// Whether a page or a proposal that says `name` is about this item.
    pub fn is_meant_by(&self, name: &str) -> bool {
        if self.kind == Kind::Instructions {
            let name = name.trim_start_matches("./");
            return name == self.path || self.aliases.iter().any(|alias| alias == name);
        }
        if name == self.id || name == self.path || name == self.location() {
            return true;
        }
        let name = name.trim_start_matches('/');
        if name.contains('/') || !self.answers_to(name) {
            return false;
        }
        match name.rsplit_once(':') {
            Some((prefix, _)) => self.may_have_prefix(prefix),
            None => self.has_bare_name || !self.name.eq_ignore_ascii_case(name),
        }
    }

    /// An instruction file is loaded only here, so another project's record says nothing of it.
    pub(crate) fn learns_from(&self, record: &RecordMeta) -> bool {
        self.kind != Kind::Instructions || record.foreign.is_none()
    }

    pub fn description(&self) -> String {
        self.document.string("description").unwrap_or_default()
    }

    /// The folder of its main file.
    pub fn folder(&self) -> &str {
        self.path.rsplit_once('/').unwrap_or_default().0
    }

    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Whether an agent that has it installed means this item by `name`, under any prefix.
    pub fn answers_to(&self, name: &str) -> bool {
        let bare = bare_name(name);
        let is = |own: &str| own.eq_ignore_ascii_case(name) || own.eq_ignore_ascii_case(bare);
        self.kind != Kind::Instructions && self.names().any(is)
    }

    /// The `name:` of its frontmatter, read without YAML because matching calls this often.
    pub fn declared_name(&self) -> Option<&str> {
        let (_, name) = self.document.text()[self.document.span("name")?].split_once(':')?;
        Some(name.trim().trim_matches(['"', '\''])).filter(|name| !name.is_empty())
    }

    /// Whether the agent may choose it by its description.
    pub fn can_fire_unasked(&self) -> bool {
        let flag = self.document.string("disable_model_invocation");
        self.kind != Kind::Instructions && flag.is_none_or(|flag| flag != "true")
    }

    /// What the agent sees of it before it fires.
    pub fn listing(&self) -> String {
        let keys = ["name", "description", "when_to_use", "disable_model_invocation", "paths"];
        keys.map(|key| format!("{:?}", self.document.get(key))).join("\n")
    }
}

/// About how many tokens a model makes of `text`: four characters of ASCII to a token, and one
/// token for any other character.
pub(crate) fn tokens(text: &str) -> usize {
    let ascii = text.bytes().filter(u8::is_ascii).count();
    ascii.div_ceil(4) + (text.chars().count() - ascii)
}

/// Whether `id` is the path of an instruction file, and not of a command or an agent.
pub(crate) fn is_instructions_id(id: &str) -> bool {
    use instructions::names::{file_name, is_loaded_by_name, is_markdown};
    let is_another_kinds = name_at(id).is_some() || file_name(id) == "SKILL.md";
    is_loaded_by_name(id) || is_markdown(id) && !is_another_kinds
}

/// An item's id as one folder's name, for its suite and its baseline. An instruction file's
/// branches go by it too.
pub(crate) fn slug(id: &str) -> String {
    if is_instructions_id(id) {
        return instructions::names::slug(id);
    }
    let id = id.trim_start_matches('.');
    let id = if id.contains('/') { id.trim_end_matches(".md") } else { id };
    id.replace([':', '/'], "--")
}

/// A name without its plugin's prefix, or the slash that it was typed with.
pub(crate) fn bare_name(name: &str) -> &str {
    match memchr::memrchr2(b':', b'/', name.as_bytes()) {
        Some(separator) => &name[separator + 1..],
        None => name,
    }
}

/// Whether `name` is safe as one part of a path or a branch name.
pub(crate) fn is_valid_name(name: &str) -> bool {
    (1..=100).contains(&name.len())
        && name.starts_with(char::is_alphanumeric)
        && !name.contains("..")
        && name.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c))
}
