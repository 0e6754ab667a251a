//! From sources to stored records. No model is called and no tracked file changes.

mod backlog;
mod collect;
mod files;
mod issues;
mod lessons;
mod note;
mod projects;
mod standing;
mod stores;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::mpsc;
use std::time::Duration;

pub use backlog::{Backlog, Counts, Group, Ranked, State};
use collect::{Batch, Collector, Ending, Rules};
pub use note::note;
pub use projects::{Project, origins_in, projects};
use rayon::prelude::*;
use serde::Serialize;
use standing::{Standing, Territory};

use crate::checkout::Checkout;
use crate::config::Source;
use crate::error::Result;
use crate::hash::Hash;
use crate::item::Versions;
use crate::store::Store;
use crate::trace::{self, Place};

const BOUNDARY_SETTING: &str = "boundary";
const TALLIES_AT_ONCE: usize = 1 << 15;

/// What one scan read.
#[derive(Debug, Default, Serialize)]
pub struct Scan {
    pub files: usize,
    pub tool_calls: usize,
    pub failed_tool_results: usize,
    pub damaged_lines: usize,
    /// The formats of the files that were read.
    pub formats: BTreeSet<&'static str>,
    /// Files that could not be read, or that gave no turns, with the reason.
    pub problems: Vec<String>,
    #[serde(skip)]
    pub new: usize,
    #[serde(skip)]
    pub passing: usize,
    /// Newly refused records, by reason.
    #[serde(skip)]
    pub refused: BTreeMap<String, usize>,
}

/// Reads what is new in `sources`, or in the default ones. Records and watermarks move together.
pub fn scan(checkout: &Checkout, sources: &[Source]) -> Result<Scan> {
    let Checkout { store, boundary, catalog, .. } = checkout;
    let mut scan = Scan::default();
    let found = files::find(checkout, sources, &mut scan.problems)?;
    let rules_changed = store.setting(BOUNDARY_SETTING)? != Some(boundary.fingerprint().to_string());
    let stamps = if rules_changed { Default::default() } else { store.stamps()? };
    let changed: Vec<_> = found.into_iter().filter(|file| stamps.get(&file.id) != Some(&file.stamp)).collect();
    let territory = Territory::new(checkout);
    let quiet = changed.is_empty() && !rules_changed;
    let own_stores = |problems: &mut Vec<String>| match sources {
        [] => stores::read(checkout, &territory, &stamps, problems),
        _ => Ok(Vec::new()),
    };
    let mut written =
        if sources.is_empty() { issues::read(checkout, rules_changed, &mut scan.problems) } else { Vec::new() };
    if quiet {
        written.extend(own_stores(&mut scan.problems)?);
        if written.is_empty() {
            return Ok(scan);
        }
    }
    let rules = Rules { territory: &territory, boundary, catalog, versions: Versions::new(catalog, checkout.root()) };
    store.transaction(|| {
        let (last_row, refused_before) = (store.last_row()?, store.refusals()?);
        if rules_changed {
            judge_again(checkout, &rules)?;
        }
        read_all(store, &rules, &changed, &stamps, &mut scan)?;
        if !quiet {
            // Only now, because the traces may have shown projects that have stores.
            written.extend(own_stores(&mut scan.problems)?);
        }
        written.iter().try_for_each(|written| written.write(store, &rules, &mut scan))?;
        store.refuse_barred()?;
        if let Some(megabytes) = checkout.config.store_max_mb {
            store.forget_origins(store.origins_beyond(u64::from(megabytes) * 1_000_000)?)?;
        }
        (scan.new, scan.passing) = store.added_since(last_row)?;
        scan.refused = store.refusals()?;
        scan.refused.retain(|reason, count| {
            *count = count.saturating_sub(refused_before.get(reason).copied().unwrap_or(0));
            *count > 0
        });
        if rules_changed || !scan.refused.is_empty() {
            store.drop_tainted_answers(|text| boundary.check(text).is_err())?;
        }
        Ok(())
    })?;
    scan.problems.sort();
    Ok(scan)
}

/// How many traces the default sources hold, by format.
pub fn census(checkout: &Checkout, problems: &mut Vec<String>) -> Result<BTreeMap<&'static str, usize>> {
    let mut counts = BTreeMap::new();
    files::find(checkout, &[], problems)?.iter().for_each(|file| *counts.entry(file.format.into()).or_default() += 1);
    Ok(counts)
}

/// Holds what is stored to a new profile. Sources that still exist are then read again, because
/// a literal may stand in a part that was clipped, and a lifted refusal has to be undone.
fn judge_again(checkout: &Checkout, rules: &Rules) -> Result<()> {
    let Checkout { store, boundary, .. } = checkout;
    store.reset_watermarks()?;
    let mut clients = HashSet::new();
    for (origin, place) in store.places()? {
        match &*rules.territory.standing(&serde_json::from_str::<Place>(&place)?) {
            Standing::Barred(reason) => store.bar(origin, reason.as_str())?,
            Standing::Client(project) => drop(clients.insert(project.id)),
            Standing::Home | Standing::Foreign(_) => {}
        }
    }
    let mut barred = HashMap::new();
    for project in store.projects()? {
        let place = Place { folder: project.root, remote: project.remote.unwrap_or_default(), ..Place::default() };
        match &*rules.territory.standing(&place) {
            Standing::Barred(reason) => drop(barred.insert(project.id, reason.as_str())),
            Standing::Client(_) => drop(clients.insert(project.id)),
            Standing::Home | Standing::Foreign(_) => {}
        }
    }
    let refused = store.sift(|record| {
        let (id, head) = (record.head.id, &record.head);
        if let Some(reason) = head.foreign.and_then(|project| barred.get(&project)) {
            return Some((id, *reason));
        }
        if head.foreign.is_some_and(|project| clients.contains(&project)) && !rules.is_about_our_items(&head.items) {
            return Some((id, collect::CLIENT));
        }
        boundary.clear(record).err().map(|breach| (id, breach.kind()))
    })?;
    refused.into_iter().try_for_each(|(id, reason)| store.refuse(id, reason))?;
    store.set(BOUNDARY_SETTING, &boundary.fingerprint().to_string())
}

/// Workers read and scrub; this thread alone writes.
fn read_all(
    store: &Store,
    rules: &Rules,
    files: &[files::Trace],
    known: &HashMap<Hash, Hash>,
    scan: &mut Scan,
) -> Result<()> {
    let cursor = |file: &files::Trace| {
        let stored = if known.contains_key(&file.id) { store.cursor(file.id)? } else { None };
        Ok(stored.and_then(|cursor| serde_json::from_str(&cursor).ok()))
    };
    let cursors: Vec<Option<trace::Cursor>> = files.iter().map(cursor).collect::<Result<_>>()?;
    std::thread::scope(|scope| {
        let (sender, batches) = mpsc::sync_channel(48);
        scope.spawn(move || {
            // A send fails only when the writer has, and then there is no point in going on.
            files
                .par_iter()
                .zip(cursors)
                .with_max_len(8)
                .try_for_each(|(file, cursor)| Collector::read(rules, file, cursor, &sender))
        });
        let mut tallies = Tallies::default();
        // Waking for each small file would cost more than reading it.
        let waited = std::iter::repeat_with(|| {
            batches.try_recv().or_else(|_| {
                std::thread::sleep(Duration::from_micros(500));
                batches.recv()
            })
        });
        for mut batch in waited.map_while(Result::ok) {
            tallies.calls.append(&mut batch.calls);
            tallies.failures.append(&mut batch.failures);
            if tallies.calls.len() >= TALLIES_AT_ONCE {
                tallies.count(store, scan)?;
            }
            write(store, batch, scan)?;
        }
        tallies.count(store, scan)
    })
}

/// Ids go into the store many at a time, because it takes them far faster in order.
#[derive(Default)]
struct Tallies {
    calls: Vec<Hash>,
    failures: Vec<Hash>,
}

impl Tallies {
    fn count(&mut self, store: &Store, scan: &mut Scan) -> Result<()> {
        scan.tool_calls += store.tally(std::mem::take(&mut self.calls))?;
        scan.failed_tool_results += store.tally(std::mem::take(&mut self.failures))?;
        Ok(())
    }
}

fn write(store: &Store, batch: Batch, scan: &mut Scan) -> Result<()> {
    let file = batch.file;
    for (origin, place, standing) in &batch.places {
        match &**standing {
            Standing::Barred(reason) => store.bar(*origin, reason.as_str())?,
            standing => {
                store.add_place(*origin, &serde_json::to_string(place)?)?;
                standing.project().map_or(Ok(()), |project| store.add_project(project))?;
            }
        }
    }
    batch.entries.iter().try_for_each(|entry| store.put(Some(file.id), entry))?;
    batch.uses.iter().try_for_each(|used| store.add_use(used))?;
    let path = file.path.to_string_lossy();
    match batch.ending {
        None => {}
        Some(Err(cause)) => scan.problems.push(format!("cannot read {path}: {cause:#}")),
        Some(Ok(Ending { reading, cut })) => {
            if let Some(position) = reading.resumed_at {
                store.withdraw(file.id, position, &cut)?;
            }
            if reading.unrecognised {
                scan.problems.push(format!(
                    "{path} gave no turns: it is not a {} trace, or the format has changed",
                    file.format
                ));
            }
            scan.files += 1;
            scan.damaged_lines += reading.damaged;
            scan.formats.insert(file.format.into());
            store.move_watermark(file.id, &path, file.stamp, &serde_json::to_string(&reading.cursor)?)?;
        }
    }
    Ok(())
}

/// A hash for a source's row in the store.
fn source_id(format: &str, name: &[u8]) -> Hash {
    Hash::of([format.as_bytes(), name])
}
