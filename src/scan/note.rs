//! A lesson that a person types in.

use crate::checkout::Checkout;
use crate::error::{self, Result};
use crate::hash::Hash;
use crate::item;
use crate::record::{Draft, Head, ItemUse, Part, Ref, RefKind, Signal};
use crate::store::Entry;

const MAX_NOTE_BYTES: usize = 4_000;

/// Stores a note as a record. Each occurrence is its own evidence.
pub fn note(checkout: &Checkout, text: &str, item: Option<&str>) -> Result<Ref> {
    if text.trim().is_empty() || text.len() > MAX_NOTE_BYTES {
        return Err(error::input(
            format!("a note must hold from 1 to {MAX_NOTE_BYTES} bytes of text"),
            "say in a few sentences what went wrong and why",
        ));
    }
    if let Some(name) = item.filter(|name| checkout.catalog.find(name).is_none() && !item::is_valid_name(name)) {
        return Err(error::input(format!("`{name}` cannot be an item's name"), "use letters, digits and hyphens"));
    }
    let at = checkout.host.now;
    let id = Hash::of([text, &at.to_rfc3339(), &std::process::id().to_string()]);
    let head = Head {
        id,
        signature: id,
        signal: Signal::Lesson,
        strength: Signal::Lesson.strength(),
        kind: RefKind::Note,
        origin: id,
        foreign: None,
        at,
        agent: "note".into(),
        model: None,
        items: item
            .map(|name| ItemUse { name: name.to_owned(), age: 0, version: None, namesake: false })
            .into_iter()
            .collect(),
    };
    let draft = Draft { head, label: text, parts: vec![Part { speaker: "person", text, keep: MAX_NOTE_BYTES }] };
    let refuse =
        |breach| error::input(format!("the note holds {breach}, so it was not stored"), "say it again without that");
    let record = checkout.boundary.scrubber().scrub(&draft, None).map_err(refuse)?;
    checkout.store.put(None, &Entry { id, origin: id, position: 0, size: text.len(), record: Ok(record) })?;
    Ok(draft.head.reference())
}
