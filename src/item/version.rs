//! Tells which version of an item a trace ran, and whether it was ours at all.

use std::collections::HashMap;
use std::path::Path;
use std::sync::OnceLock;

use super::Catalog;
use crate::base::frontmatter::Document;
use crate::base::hash::Hash;
use crate::base::ids::BodyVersion;
use crate::base::text::{lines, overlap, runs};
use crate::git::Repo;

/// A local edit of our item shares at least this much of its three-word runs. A namesake does not.
const KINSHIP: f64 = 0.25;

/// Identifies an item's body, however its lines end or are indented.
pub(crate) fn version(body: &str) -> BodyVersion {
    let mut bare = String::with_capacity(body.len());
    for line in lines(body).map(str::trim).filter(|line| !line.is_empty()) {
        if !bare.is_empty() {
            bare.push('\n');
        }
        bare += line;
    }
    BodyVersion(Hash::of([bare]))
}

pub(crate) struct Versions<'a> {
    catalog: &'a Catalog,
    root: &'a Path,
    /// Per item, the bodies that git has for it. Read only when a trace differs from today's text.
    past: HashMap<&'a str, OnceLock<Vec<String>>>,
}

impl<'a> Versions<'a> {
    pub(crate) fn new(catalog: &'a Catalog, root: &'a Path) -> Self {
        let past = catalog.items.iter().map(|item| (item.path.as_str(), OnceLock::new())).collect();
        Self { catalog, root, past }
    }

    /// The version of the body that `ran` under `name`, and whether it is only a namesake of ours.
    pub(crate) fn identify(&self, name: &str, ran: &str) -> (BodyVersion, bool) {
        let as_run = version(ran);
        let Some(item) = self.catalog.fired(name, false) else { return (as_run, false) };
        if let Some(version) = version_if_run(item.document.body(), ran, as_run) {
            return (version, false);
        }
        let past = self.past[&*item.path].get_or_init(|| {
            let texts = Repo::discover(self.root).and_then(|repo| repo.past_texts(&item.path));
            let texts = texts.unwrap_or_default().into_iter();
            texts.map(|past| Document::parse(past.text).body().to_owned()).collect()
        });
        if let Some(version) = past.iter().find_map(|body| version_if_run(body, ran, as_run)) {
            return (version, false);
        }
        (as_run, overlap(&runs(item.document.body(), 3), &runs(ran, 3)) < KINSHIP)
    }
}

/// The version of `body`, if it is the text that `ran`, whose own version is `as_run`.
fn version_if_run(body: &str, ran: &str, as_run: BodyVersion) -> Option<BodyVersion> {
    if body.trim() == ran.trim() {
        return Some(as_run);
    }
    let version = version(body);
    if version == as_run || fills_template(body, ran) { Some(version) } else { None }
}

/// Whether `ran` is `body` with its arguments, variables and inline shell filled in.
fn fills_template(body: &str, ran: &str) -> bool {
    let body = body.trim().replace("\r\n", "\n");
    let ran = ran.trim().replace("\r\n", "\n");
    let pieces: Vec<&str> =
        crate::regex!(r"\$ARGUMENTS(?:\[[0-9]+\])?|\$[0-9]|\$\{CLAUDE_[A-Z_]+\}|!`[^`]*`")
            .split(&body)
            .collect();
    let [first, middle @ .., last] = pieces.as_slice() else { return false };
    let between =
        ran.strip_prefix(first.trim_end()).and_then(|rest| rest.strip_suffix(last.trim_start()));
    between
        .and_then(|rest| {
            middle.iter().try_fold(rest, |rest, piece| Some(rest.split_once(piece.trim())?.1))
        })
        .is_some()
}
