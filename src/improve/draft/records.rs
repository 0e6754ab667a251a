//! The records that the drafter is shown, each with the steps of it that can be replayed.

use std::collections::HashSet;

use serde_json::Value;

use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::base::record::RecordMeta;
use crate::base::text::headline;
use crate::eval::Evaluator;
use crate::item::Item;
use crate::privacy::Scrubbed;
use crate::wiki::Page;
use crate::workspace::{Moment, WORKSPACE_MARK};

/// How many records a page has at least, if too few of them can be replayed.
const EXAMPLES: usize = 2;

pub(super) struct Shown {
    pub page: String,
    pub record: Scrubbed,
    pub moment: Option<Moment>,
}

/// The pages take turns, so that each has some within the prompt's budget.
pub(super) fn gather(
    evaluator: &Evaluator,
    item: &Item,
    pages: &[&Page],
    metas: &[RecordMeta],
    withheld: &HashSet<Hash>,
) -> Result<Vec<Shown>> {
    let workspace = evaluator.workspace;
    let usable: Vec<&RecordMeta> = metas
        .iter()
        .filter(|meta| item.learns_from(meta) && !withheld.contains(&meta.id))
        .collect();
    let usable_ids: HashSet<Hash> = usable.iter().map(|meta| meta.id).collect();
    let mut replayable = workspace.keep_moments(pages.iter().copied(), metas)?;
    if !evaluator.agent()?.takes_steps() {
        replayable.clear();
    }
    let mut examples = workspace.examples(pages, usable.into_iter(), EXAMPLES)?;
    let mut shown: Vec<(usize, Shown)> = Vec::new();
    for page in pages {
        let mut records: Vec<Shown> = Vec::new();
        for id in replayable.remove(&page.slug).unwrap_or_default() {
            if usable_ids.contains(&id)
                && let Some(record) = workspace.cleared(id)?
            {
                let moment = workspace.moment(id)?;
                // A refusal and the message that explains it are two records of one step.
                let is_repeat = records.iter().any(|shown| {
                    shown.record.meta.origin == record.meta.origin && shown.moment == moment
                });
                if !is_repeat {
                    records.push(Shown { page: page.slug.clone(), record, moment });
                }
            }
        }
        for record in examples.remove(&page.slug).unwrap_or_default() {
            let is_new = records.iter().all(|one| one.record.meta.id != record.meta.id);
            if is_new && records.len() < EXAMPLES {
                records.push(Shown { page: page.slug.clone(), record, moment: None });
            }
        }
        shown.extend(records.into_iter().enumerate());
    }
    shown.sort_by_key(|(turn, _)| *turn);
    Ok(shown.into_iter().map(|(_, shown)| shown).collect())
}

impl Shown {
    /// A line for each step and for what people said between them.
    pub(super) fn steps(&self) -> String {
        let mut lines = String::new();
        for (number, message) in self.moment.iter().flat_map(Moment::ending) {
            let line = match (number, &message.loads) {
                (None, Some(load)) => format!("[{} is loaded]", load.item),
                (None, None) => format!("person: {}", headline(&message.text, 300)),
                (Some(number), _) => {
                    let mut parts = vec![format!("step {number}:"), headline(&message.text, 160)];
                    for call in &message.tool_calls {
                        let input = gist(&call.input).replace(WORKSPACE_MARK, ".");
                        let outcome = if call.failed { " (failed or refused)" } else { "" };
                        parts.push(format!("[{} {}{outcome}]", call.name, headline(&input, 200)));
                    }
                    parts.retain(|part| !part.is_empty());
                    parts.join(" ")
                }
            };
            lines += &line.replace(WORKSPACE_MARK, ".");
            lines.push('\n');
        }
        lines
    }
}

/// A call's command, its file, or else all of its input.
pub(super) fn gist(input: &Value) -> String {
    match input["command"].as_str().or(input["file_path"].as_str()) {
        Some(text) => text.to_owned(),
        None => input.to_string(),
    }
}
