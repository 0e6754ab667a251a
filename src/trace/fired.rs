//! What counts as a use of an item, for agents that use one by reading its file.

use foldhash::HashSet;

use super::event::{Call, CallKind, EventKind, Outcome, Step};
use crate::base::record::ItemUse;

/// An agent that reads more items than this in one turn is studying them, not following them.
const MAX_ITEMS_READ: usize = 2;

/// An item that fired in this turn.
#[derive(Debug)]
pub(crate) struct Fired {
    /// The index of its step.
    pub step: usize,
    pub item: ItemUse,
}

/// A load that failed is no use of an item. Nor is reading it to edit it, or as one of a pile.
pub(crate) fn drop_false_uses(fired: &mut Vec<Fired>, steps: &[Step]) {
    let mut read = HashSet::default();
    for fired in fired.iter() {
        if loader(fired, steps).is_some_and(is_read) {
            read.insert(&fired.item.name);
        }
    }
    let is_browsing = read.len() > MAX_ITEMS_READ;
    fired.retain(|fired| match loader(fired, steps) {
        None => true,
        Some(loader) if is_browsing && is_read(loader) => false,
        Some(loader) => !steps.iter().any(|step| undoes(step, loader, &fired.item.name)),
    });
}

/// The call that loaded an item, which is the step before it fires.
fn loader<'a>(fired: &Fired, steps: &'a [Step]) -> Option<&'a Call> {
    match (&steps[fired.step.checked_sub(1)?].kind, &steps[fired.step].kind) {
        (EventKind::Call(call), EventKind::Fire { via: Some(_), .. }) => Some(call),
        _ => None,
    }
}

/// It reads the item's file, where other loaders ask the harness for the item.
fn is_read(loader: &Call) -> bool {
    loader.kind != CallKind::Other
}

fn undoes(step: &Step, loader: &Call, item: &str) -> bool {
    match &step.kind {
        EventKind::Result { call, outcome } => {
            *call == loader.id && !matches!(outcome, Outcome::Done(_))
        }
        EventKind::Call(call) => {
            is_read(loader)
                && call.kind == CallKind::Write
                && item_read_by(CallKind::Read, &call.detail) == Some(item)
        }
        _ => false,
    }
}

/// The item whose file a call reads.
pub(crate) fn item_read_by(kind: CallKind, detail: &str) -> Option<&str> {
    let path = match kind {
        CallKind::Read if detail.ends_with(".md") => detail,
        CallKind::Shell => markdown_read_by(detail)?,
        _ => return None,
    };
    let mut parts = path.rsplit(['/', '\\']);
    let name = match (parts.next()?, parts.next()?) {
        ("SKILL.md", name) => name,
        (file, "commands" | "agents") if !path.contains("docs/") => file.strip_suffix(".md")?,
        _ => return None,
    };
    if !name.starts_with(char::is_alphanumeric) || name.contains(['*', '$']) {
        return None;
    }
    Some(name)
}

/// The first Markdown file that a command prints, if the command may concern an item at all.
fn markdown_read_by(command: &str) -> Option<&str> {
    let marks = ["SKILL.md", "commands", "agents"];
    if !command.contains(".md") || !marks.iter().any(|mark| command.contains(mark)) {
        return None;
    }
    let reader = crate::regex!(
        r#"(?x)
        (?: ^ | [\s;&|'"/] )
        (?: cat | sed\x20-n | head | tail | less | bat | nl | Get-Content ) \x20
        [^;&|>\n]*?                 # its options
        [^\s'";&|>]+ \.md"#
    );
    // The path is the last word of the match. A capture group would take many times as long.
    reader
        .find(command)?
        .as_str()
        .rsplit(|c: char| c.is_whitespace() || "'\";&|>".contains(c))
        .next()
}
