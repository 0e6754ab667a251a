//! What the sifter answers. Entries are judged one by one, since a batch is too dear to lose.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::batch::Batch;
use crate::agent::{Entry, Validated, schema_of};
use crate::base::error::Result;
use crate::base::record::Signal;
use crate::base::text::{headline, words};
use crate::privacy::OutputCheck;
use crate::wiki::is_slug;
use crate::workspace::Workspace;

const MAX_SUMMARY_CHARS: usize = 240;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Answer {
    topics: Vec<Entry<TopicAnswer>>,
    missed: Option<Vec<Entry<MissAnswer>>>,
}

#[derive(Deserialize, JsonSchema)]
struct TopicAnswer {
    slug: String,
    kind: Kind,
    #[serde(default)]
    #[schemars(!default)]
    summary: String,
    messages: Vec<String>,
    stated: Option<Vec<String>>,
    contradicts: Option<Vec<String>>,
    absorbs: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Rule,
    Routine,
}

#[derive(Deserialize, JsonSchema)]
struct MissAnswer {
    item: String,
    messages: Vec<String>,
}

/// Narrowed to what can be right, for models that are held to their schema.
pub(super) fn schema() -> Value {
    let mut schema = schema_of::<Answer>();
    // A batch has too many ids to list.
    let id = json!({ "type": "string", "pattern": "^M[0-9]+$" });
    let topic = &mut schema["properties"]["topics"]["items"]["properties"];
    topic["slug"]["minLength"] = 1.into();
    for list in ["messages", "stated", "contradicts"] {
        topic[list]["items"] = id.clone();
    }
    schema["properties"]["missed"]["items"]["properties"]["messages"]["items"] = id;
    schema
}

/// The usable part of an answer. Messages are given by the index of their line in the batch.
#[derive(Default)]
pub(super) struct Sorting {
    pub topics: Vec<SortedTopic>,
    /// An item's id, and a request that should have made it fire.
    pub missed: Vec<(String, usize)>,
    /// What was left out, in words that quote nothing.
    pub problems: Vec<String>,
}

pub(super) struct SortedTopic {
    pub slug: String,
    pub signal: Signal,
    pub summary: Option<String>,
    pub lines: BTreeSet<usize>,
    pub stated: BTreeSet<usize>,
    pub contradicts: BTreeSet<usize>,
    pub absorbs: Vec<String>,
}

pub(super) fn validate(
    answer: Answer,
    workspace: &Workspace,
    batch: &Batch,
    check: &OutputCheck,
) -> Result<Validated<Sorting>> {
    let mut sorting = Sorting::default();
    for (entry, number) in answer.topics.into_iter().zip(1..) {
        match topic(entry, workspace, batch) {
            Ok(mut topic) => {
                // The messages are still sorted rightly, and speak for themselves.
                if let Some(summary) = &topic.summary
                    && check.leak(summary)?.is_some()
                {
                    topic.summary = None;
                }
                sorting.topics.push(topic);
            }
            Err(problem) => sorting.problems.push(format!("entry {number} of `topics` {problem}")),
        }
    }
    if sorting.topics.is_empty() && !sorting.problems.is_empty() {
        return Ok(Validated::Refused(sorting.problems));
    }
    for (Entry(entry), number) in answer.missed.into_iter().flatten().zip(1..) {
        if let Ok(miss) = entry
            && let Some(item) = workspace.catalog.find(miss.item.trim())
            && item.can_fire_unasked()
        {
            for line in lines(batch, &miss.messages) {
                sorting.missed.push((item.id.clone(), line));
            }
        } else {
            sorting
                .problems
                .push(format!("entry {number} of `missed` names no item that can fire"));
        }
    }
    Ok(Validated::Valid(sorting))
}

fn topic(
    entry: Entry<TopicAnswer>,
    workspace: &Workspace,
    batch: &Batch,
) -> Result<SortedTopic, String> {
    let given = entry.0?;
    let slug = words(&given.slug).join("-");
    let privacy = &workspace.privacy;
    if !is_slug(&slug) || privacy.check_strictly(&format!("{} {slug}", given.slug)).is_err() {
        return Err("needs a slug of a few general words, in ASCII".into());
    }
    let stated = lines(batch, &given.stated.unwrap_or_default());
    let contradicts = lines(batch, &given.contradicts.unwrap_or_default());
    let mut all = lines(batch, &given.messages);
    all.extend(stated.union(&contradicts));
    let absorbs = given.absorbs.unwrap_or_default();
    if all.is_empty() && absorbs.is_empty() {
        return Err("lists no id of a message, such as `M12`".into());
    }
    let signal = match given.kind {
        Kind::Rule => Signal::Rule,
        Kind::Routine => Signal::Routine,
    };
    let summary = headline(&given.summary, MAX_SUMMARY_CHARS);
    // Checked before the cut too, which could hide the rest of a key.
    let is_usable = !summary.is_empty() && privacy.check_strictly(&given.summary).is_ok();
    let summary = if is_usable { Some(summary) } else { None };
    Ok(SortedTopic { slug, signal, summary, lines: all, stated, contradicts, absorbs })
}

fn lines(batch: &Batch, ids: &[String]) -> BTreeSet<usize> {
    ids.iter().filter_map(|id| batch.find(id)).collect()
}
