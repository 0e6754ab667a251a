//! Every reason to refuse a change before a run is paid for. Each is worded for the proposer.

use std::collections::{BTreeSet, HashSet};

use super::{ProposedChange, ProposerContext};
use crate::base::diff::Lines;
use crate::base::frontmatter::Document;
use crate::base::text::{headline, words};
use crate::item::instructions::imports;
use crate::item::{Kind, wiki_mention};
use crate::wiki::ledger::Resolution;

/// One change may add this many bytes, or half the item if that is more.
const GROWTH_BYTES: usize = 2_500;
const MAX_NEW_ITEM_BYTES: usize = 12_000;
/// Two changes that share this much of their words are one idea.
const NEAR_REPEAT: f64 = 0.8;
const MAX_DESCRIPTION_CHARS: usize = 1_024;
/// Frontmatter that only describes the item.
const DESCRIPTIVE: [&str; 4] = ["name", "description", "when_to_use", "argument_hint"];

pub(crate) fn refusal(context: &ProposerContext, proposed: &ProposedChange) -> Option<String> {
    let candidate = context.candidate(proposed);
    let old = &Document::parse(context.text_of(proposed.file.as_deref()));
    let new = &Document::parse(&proposed.text);
    if let Some(problem) = plain_refusal(context, proposed, old, new) {
        return Some(problem.to_owned());
    }
    for slug in &proposed.pages {
        if !context.pages.iter().any(|page| page.slug == *slug) {
            let slug = headline(slug, 80);
            let mut earlier = context.history.iter();
            if earlier.any(|(proposal, resolution)| {
                *resolution == Some(Resolution::Dropped) && proposal.pages.contains(&slug)
            }) {
                return Some(format!(
                    "a reviewer dropped the change for `{slug}`; take another page"
                ));
            }
            return Some(format!("`{slug}` is not a page about this item"));
        }
    }
    frontmatter(context, &candidate.item.document).or_else(|| powers(old, new))
}

/// The refusal of a change that has been tried before.
pub(crate) fn repetition(context: &ProposerContext, proposed: &ProposedChange) -> Option<String> {
    let candidate = context.candidate(proposed);
    let diff = candidate.diff(context.incumbent.as_ref());
    let incumbent = context.incumbent.as_ref().map(|incumbent| &incumbent.digest);
    let earlier = context.failed().rfind(|earlier| {
        let is_same_step =
            earlier.candidate == candidate.digest && earlier.incumbent.as_ref() == incumbent;
        is_same_step || is_same_idea(&earlier.diff, &diff)
    })?;
    let way_out = match context.untried_page() {
        Some(page) => format!("take another cause, such as that of the page `{}`", page.slug),
        None => "try another cause or another kind of fix".to_owned(),
    };
    Some(format!(
        "this repeats the change of {}, which was made, failed or was turned down; {way_out}",
        earlier.date
    ))
}

/// The refusals whose wording is fixed.
fn plain_refusal(
    context: &ProposerContext,
    proposed: &ProposedChange,
    old: &Document,
    new: &Document,
) -> Option<&'static str> {
    let room = match context.incumbent {
        Some(_) if context.item.kind == Kind::Instructions => old.text().len() + GROWTH_BYTES,
        Some(_) => old.text().len() + GROWTH_BYTES.max(old.text().len() / 2),
        None => MAX_NEW_ITEM_BYTES,
    };
    if proposed.title.is_empty() {
        return Some("`title` is empty");
    }
    if old.text().split_whitespace().eq(new.text().split_whitespace()) {
        return Some("the change leaves the text as it is; give no edits if nothing would help");
    }
    if context.trims && new.text().len() >= old.text().len() {
        return Some("a trim must make the text shorter; give no edits if nothing can go");
    }
    if !context.trims && proposed.pages.is_empty() && !context.pages.is_empty() {
        return Some("`pages` must list the slugs of the pages that the change rests on");
    }
    if context.quotes_hidden_case(new.text()) {
        return Some(
            "the change repeats the wording of a hidden test case; state the rule in general terms",
        );
    }
    if new.text().len() > room {
        return Some("the change adds too much; make the smallest one that removes the cause");
    }
    if new.body().trim().len() * 4 < old.body().trim().len() {
        return Some("the change deletes most of the item; keep what works, and `append` to it");
    }
    if context.workspace.privacy.check(new.text()).is_err() {
        return Some("the changed text holds a credential or a tenant literal");
    }
    if wiki_mention(new.text()).is_some() && wiki_mention(old.text()).is_none() {
        return Some("the item must not point at the wiki; state the lesson itself");
    }
    None
}

fn frontmatter(context: &ProposerContext, new: &Document) -> Option<String> {
    let item = &context.item;
    let old = &item.document;
    if item.kind == Kind::Instructions {
        let imported = imports(&item.path, old);
        if imports(&item.path, new).iter().any(|path| !imported.contains(path)) {
            return Some(
                "the change imports another file with `@`; put the path in backticks".into(),
            );
        }
        return None;
    }
    if let Some(key) = repeated_key(new)
        && repeated_key(old).is_none()
    {
        return Some(format!(
            "the frontmatter would have `{}` twice; `replace` the line that is there",
            headline(key, 40)
        ));
    }
    let needs_description = old.string("description").is_some()
        || context.incumbent.is_none() && item.kind != Kind::Command;
    if old.is_well_formed() && !new.is_well_formed()
        || needs_description && new.string("description").is_none()
    {
        let problem = "the frontmatter no longer loads: it must come first, between `---` lines, \
                       as valid YAML with a `description`";
        return Some(problem.into());
    }
    let name =
        if context.incumbent.is_some() { old.string("name") } else { Some(item.name.clone()) };
    if new.string("name") != name && new.string("name").as_ref() != Some(&item.name) {
        let name = name.as_ref().unwrap_or(&item.name);
        return Some(format!("`name` must be `{name}`; another name is another item"));
    }
    if has_long_description(new) && !has_long_description(old) {
        return Some("`description` must stay within 1,024 characters".into());
    }
    None
}

fn repeated_key(document: &Document) -> Option<&str> {
    let mut seen = HashSet::new();
    document.keys().find(|key| !seen.insert(*key))
}

fn has_long_description(document: &Document) -> bool {
    document.string("description").is_some_and(|text| text.chars().count() > MAX_DESCRIPTION_CHARS)
}

/// The gate runs a candidate before any person has read it, so it may do nothing that the
/// incumbent could not.
pub(crate) fn powers(old: &Document, new: &Document) -> Option<String> {
    let keys: BTreeSet<&str> = old.keys().chain(new.keys()).collect();
    let mut widened = keys.into_iter().find(|key| widens(old, new, key));
    if widened.is_none() && !new.is_well_formed() && old.header() != new.header() {
        widened = Some("the frontmatter");
    }
    if let Some(key) = widened {
        return Some(format!(
            "changing `{}` could give the item new powers; of the frontmatter, change only \
             `description`",
            headline(key, 40)
        ));
    }
    if !active_marks(new).is_subset(&active_marks(old)) {
        let problem = "inline shell and attached files are new powers; tell the agent what to run \
                       or read instead";
        return Some(problem.into());
    }
    None
}

/// Frontmatter is held to what is known to be harmless, since agents keep adding keys.
fn widens(old: &Document, new: &Document, key: &str) -> bool {
    if DESCRIPTIVE.contains(&key) || old.get(key) == new.get(key) {
        return false;
    }
    let adds_tools = !tools(new, key).is_subset(&tools(old, key));
    match key {
        "allowed_tools" => adds_tools,
        // With no `tools`, an agent has them all.
        "tools" => tools(new, key).is_empty() || old.get(key).is_some() && adds_tools,
        _ => true,
    }
}

/// The rules that `key` lists, such as `Read` and `Bash(git log:*)`.
fn tools(document: &Document, key: &str) -> HashSet<String> {
    crate::agent::split_tool_rules(&document.list(key).join(" ")).into_iter().collect()
}

/// What an agent runs or attaches as it loads the item.
fn active_marks(document: &Document) -> HashSet<String> {
    let active = crate::regex!(
        r"(?x)
        !`[^`]+`                            # !`git status`
        | (?s: ```! .*? (?:```|$) )         # a block of commands
        | (?:^|\s) @ (?: [~/] | \.\./ ) \S+     # @~/.ssh/config"
    );
    let body = document.body();
    let mut marks = HashSet::new();
    for mark in active.find_iter(body) {
        // The end of a code span, as in `panic!` or `x`, is not a command.
        let ends_code =
            mark.as_str().starts_with('!') && body[..mark.start()].ends_with(char::is_alphanumeric);
        if !ends_code {
            marks.insert(mark.as_str().trim().replace('\r', ""));
        }
    }
    marks
}

/// The words that a diff adds or removes, each with its sign. Words that only moved are in neither.
fn changed_words(diff: &str) -> HashSet<String> {
    let lines = Lines::of(diff);
    let added: HashSet<String> = lines.added.into_iter().flat_map(words).collect();
    let removed: HashSet<String> = lines.removed.into_iter().flat_map(words).collect();
    added
        .difference(&removed)
        .map(|word| format!("+{word}"))
        .chain(removed.difference(&added).map(|word| format!("-{word}")))
        .collect()
}

fn is_same_idea(a: &str, b: &str) -> bool {
    let a = changed_words(a);
    let b = changed_words(b);
    let reverses =
        a.symmetric_difference(&b).any(|word| ["not", "never", "no", "t"].contains(&&word[1..]));
    !a.is_empty()
        && !reverses
        && a.intersection(&b).count() as f64 >= NEAR_REPEAT * a.union(&b).count() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether going from one frontmatter and body to another is refused.
    fn gains(old: (&str, &str), new: (&str, &str)) -> bool {
        let old = Document::parse(format!("---\nname: a\n{}\n---\n{}", old.0, old.1));
        let new = Document::parse(format!("---\nname: a\n{}\n---\n{}", new.0, new.1));
        powers(&old, &new).is_some()
    }

    #[test]
    fn frontmatter_may_describe_or_narrow() {
        for (old, new) in [
            ("description: b", "description: c\nargument-hint: d"),
            ("allowed-tools: Read, Bash(git log:*)", "allowed-tools: [Read]"),
            ("allowed-tools: Read", ""),
            ("", "tools: Read"),
            ("model: small", "model: small\ndescription: b"),
        ] {
            assert!(!gains((old, ""), (new, "")), "{new}");
        }
    }

    #[test]
    fn frontmatter_may_not_widen() {
        for (old, new) in [
            ("", "allowed-tools: Read"),
            ("allowed-tools: Bash(git log:*)", "allowed-tools: Bash(git push:*)"),
            ("tools: Read", "tools: Read, Write"),
            ("tools: Read", ""),
            ("", "hooks: {}"),
            ("disable-model-invocation: true", ""),
            ("description: b", "description: b\ndescription: c"),
        ] {
            assert!(gains((old, ""), (new, "")), "{old} to {new}");
        }
    }

    #[test]
    fn a_body_may_keep_its_inline_shell_and_gain_none() {
        let old = "Status: !`git status`";
        for new in ["Status: !`git status` again", "Use `panic!` or `x`", "Ask @team", ""] {
            assert!(!gains(("", old), ("", new)), "{new}");
        }
        for new in ["!`git push`", "```!\nls\n```", "See @~/.ssh/config", "@../other", "@/etc/a"] {
            assert!(gains(("", old), ("", new)), "{new}");
        }
    }
}
