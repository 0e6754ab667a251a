//! From sources to stored records. No model is called and no tracked file changes.

mod collect;
mod copies;
mod files;
mod issues;
mod lesson_files;
mod lessons;
mod memories;
mod note;
mod outbox;
mod projects;
mod read;
mod recheck;

use std::collections::{BTreeMap, BTreeSet};

use collect::Rules;
pub(crate) use collect::concerned;
pub(crate) use note::note;
pub(crate) use projects::{Owner, Project, origins_in, projects};
pub(crate) use recheck::apply_profile;
use serde::Serialize;

use crate::base::config::Source;
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::store::MessageTotals;
use crate::trace::READER_VERSION;
use crate::workspace::Workspace;

/// The version of the readers that the watermarks are from.
const READERS: &str = "readers";

/// What one scan read.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Scan {
    pub files: usize,
    pub tool_calls: usize,
    pub failed_tool_results: usize,
    pub damaged_lines: usize,
    /// The formats of the files that were read.
    pub formats: BTreeSet<&'static str>,
    /// What could not be read or matched nothing, with the reason.
    pub problems: Vec<String>,
    #[serde(skip)]
    pub new: usize,
    #[serde(skip)]
    pub passing: usize,
    /// The messages that this scan added.
    #[serde(skip)]
    pub messages: MessageTotals,
    /// Newly refused records, by reason.
    #[serde(skip)]
    pub refused: BTreeMap<String, usize>,
}

/// Reads what is new in `sources`, or in the default ones. Records and watermarks move together.
pub(crate) fn scan(workspace: &Workspace, sources: &[Source]) -> Result<Scan> {
    let store = &workspace.store;
    let rules = Rules::new(workspace)?;
    let mut scan = Scan::default();
    let rules_changed = recheck::is_due(workspace)?;
    let readers_changed = store.setting(READERS)?.as_deref() != Some(READER_VERSION);
    let stamps =
        if rules_changed || readers_changed { Default::default() } else { store.stamps()? };
    let places = files::sources(workspace, sources, &mut scan.problems)?;
    let mut changed = files::find(workspace, &places, &mut scan.problems);
    changed.retain(|file| stamps.get(&file.id) != Some(&file.stamp));
    let mut lessons = Vec::new();
    if sources.is_empty() {
        lessons = issues::read(workspace, rules_changed, &mut scan.problems);
    }
    let read_local_lessons = |problems: &mut Vec<String>| -> Result<Vec<_>> {
        let mut found = Vec::new();
        if sources.is_empty() {
            found.extend(lesson_files::read(workspace, rules.classifier, &stamps, problems)?);
        }
        found.extend(memories::read(workspace, &places, &stamps, problems)?);
        Ok(found)
    };
    // Traces can show projects that have lesson files, so those are read after them.
    let has_traces = rules_changed || readers_changed || !changed.is_empty();
    if !has_traces {
        lessons.extend(read_local_lessons(&mut scan.problems)?);
    }
    if has_traces || !lessons.is_empty() {
        store.transaction(|| {
            let last_row = store.last_row()?;
            let refused_before = store.refusals()?;
            let messages_before = store.message_totals()?;
            if readers_changed {
                store.read_again()?;
                store.set(READERS, READER_VERSION)?;
            }
            apply_profile(workspace)?;
            let reached_before = store.reach_count()?;
            read::read_all(store, &rules, &changed, &stamps, &mut scan)?;
            if store.reach_count()? != reached_before {
                workspace.recheck_moments()?;
            }
            if has_traces {
                lessons.extend(read_local_lessons(&mut scan.problems)?);
            }
            for batch in &lessons {
                batch.write(store, &rules, &mut scan)?;
            }
            tidy_up(workspace)?;
            (scan.new, scan.passing) = store.added_since(last_row)?;
            scan.refused = increases(&refused_before, store.refusals()?);
            let messages = store.message_totals()?;
            scan.messages.kept = messages.kept.saturating_sub(messages_before.kept);
            scan.messages.refused = messages.refused.saturating_sub(messages_before.refused);
            if !scan.refused.is_empty() || scan.messages.refused > 0 {
                store
                    .drop_tainted_answers(|text| workspace.privacy.check_strictly(text).is_err())?;
            }
            Ok(())
        })?;
    }
    workspace.mark_lists_scanned()?;
    scan.problems.sort();
    scan.problems.splice(0..0, workspace.warnings()?);
    Ok(scan)
}

/// What can be done only once every source has been read.
fn tidy_up(workspace: &Workspace) -> Result<()> {
    let store = &workspace.store;
    workspace.classifier()?.save(store)?;
    store.refuse_barred()?;
    if let Some(megabytes) = workspace.config.store_max_mb {
        store.forget_origins(store.origins_beyond(u64::from(megabytes) * 1_000_000)?)?;
    }
    Ok(())
}

fn increases(
    before: &BTreeMap<String, usize>,
    mut after: BTreeMap<String, usize>,
) -> BTreeMap<String, usize> {
    for (reason, count) in &mut after {
        *count = count.saturating_sub(before.get(reason).copied().unwrap_or(0));
    }
    after.retain(|_, count| *count > 0);
    after
}

/// How many traces the default sources hold, by format.
pub(crate) fn census(
    workspace: &Workspace,
    problems: &mut Vec<String>,
) -> Result<BTreeMap<&'static str, usize>> {
    let mut counts = BTreeMap::new();
    let sources = files::sources(workspace, &[], problems)?;
    for file in files::find(workspace, &sources, problems) {
        *counts.entry(file.format.into()).or_default() += 1;
    }
    Ok(counts)
}

/// A hash for a source's row in the store.
fn source_id(format: &str, name: &[u8]) -> Hash {
    Hash::of([format.as_bytes(), name])
}
