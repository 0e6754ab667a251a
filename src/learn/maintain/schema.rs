//! The schema of the maintainer's answer. It allows only what can be right for one batch, for
//! models that are held to their schema.

use serde_json::{Value, json};

use super::batch::Batch;
use super::validator::{MAX_SUMMARY_CHARS, MAX_TITLE_CHARS};
use crate::agent::schema_of;
use crate::base::edit;
use crate::base::record::RefKind;
use crate::wiki::{FixIn, PageKind};

/// Up to eight words. One that is too long all the same is shortened.
const SLUG: &str = "^[a-z0-9]{1,20}(-[a-z0-9]{1,20}){0,7}$";

/// `known` are the slugs of the pages that the prompt shows.
pub(super) fn schema(batch: &Batch, known: &[&str]) -> Value {
    let ids: Vec<&String> = batch.shown().map(|shown| &shown.id).collect();
    let id = json!({ "type": "string", "enum": ids });
    let mut records = json!({ "type": "array", "items": id, "minItems": 1 });
    // These few can each have an entry, which keeps a weak model from blending their rules.
    if is_training(batch) {
        records["maxItems"] = 1.into();
        records["description"] = "One id. Entries with the same slug become one page.".into();
    }
    let mut page = with_options(new_page(&records), batch);
    if !known.is_empty() {
        page = json!({ "anyOf": [page, with_options(known_page(&records, known), batch)] });
    }
    let dismissal = json!({
        "type": "object",
        "properties": { "record": id, "reason": { "type": "string" } },
        "required": ["record", "reason"],
    });
    let mut pages = json!({ "type": "array", "items": page });
    let mut dismissed = json!({ "type": "array", "items": dismissal });
    // A failure that several training cases share is no accident, so it needs a page.
    if is_training(batch) {
        let shared = batch.units.iter().filter(|unit| unit.group.members.len() > 1).count();
        let failing: usize = batch.units.iter().map(|unit| unit.examples.len()).sum();
        pages["minItems"] = shared.into();
        dismissed["maxItems"] = (failing - shared).into();
    }
    json!({
        "type": "object",
        "properties": {
            "pages": pages,
            "dismissed": dismissed,
            "note": { "type": "string" },
        },
        "required": ["pages", "dismissed", "note"],
    })
}

/// The records come first, so that the prose is written about them.
fn new_page(records: &Value) -> Value {
    json!({
        "type": "object",
        "properties": {
            "records": records,
            "slug": { "type": "string", "pattern": SLUG },
            "summary": {
                "description": "The general rule, and then what went wrong without it",
                "type": "string",
                "minLength": 1,
                "maxLength": MAX_SUMMARY_CHARS,
            },
            "title": { "type": "string", "minLength": 1, "maxLength": MAX_TITLE_CHARS },
            "kind": field::<PageKind>(),
            "body": { "type": "string", "minLength": 1 },
        },
        "required": ["records", "slug", "summary", "title", "kind", "body"],
    })
}

fn known_page(records: &Value, known: &[&str]) -> Value {
    json!({
        "type": "object",
        "properties": {
            "records": records,
            "slug": { "type": "string", "enum": known },
            "edits": { "type": ["array", "null"], "items": edit::schema(None) },
            "summary": { "type": ["string", "null"], "maxLength": MAX_SUMMARY_CHARS },
            "title": { "type": ["string", "null"], "maxLength": MAX_TITLE_CHARS },
            "kind": field::<Option<PageKind>>(),
        },
        "required": ["records", "slug"],
    })
}

/// Adds the fields that mean something for this batch.
fn with_options(mut page: Value, batch: &Batch) -> Value {
    let fields = &mut page["properties"];
    if batch.units.iter().any(|unit| unit.examples.len() > 1) {
        fields["mixed"] = field::<Option<bool>>();
    }
    // A training run is about the one item that is being evolved, as it stands today.
    if !is_training(batch) {
        fields["skills"] = field::<Option<Vec<String>>>();
        fields["fix_in"] = field::<Option<FixIn>>();
        fields["fixed"] = field::<Option<bool>>();
    }
    let issue = crate::regex!(r"/[A-Za-z0-9_.-]+(?:#|/issues/)[0-9]");
    if batch.shown().any(|shown| issue.is_match(&shown.record.text)) {
        fields["defect"] = field::<Option<String>>();
    }
    page
}

fn is_training(batch: &Batch) -> bool {
    batch.shown().all(|shown| shown.record.meta.kind == RefKind::Run)
}

fn field<T: schemars::JsonSchema>() -> Value {
    let mut schema = schema_of::<T>();
    if let Some(keywords) = schema.as_object_mut() {
        keywords.shift_remove("title");
    }
    schema
}
