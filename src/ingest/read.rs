//! Reads changed traces: workers cut and scrub, and one thread writes what they send.

use std::sync::Mutex;
use std::sync::mpsc;

use foldhash::HashMap;

use super::Scan;
use super::collect::{Collector, Rules};
use super::files::Trace;
use super::outbox::{Batch, Ending, Outbox};
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::store::Store;
use crate::workspace::ProjectClass;

/// Ids go into the store many at a time, because it rewrites a bucket for each lot.
const IDS_AT_ONCE: usize = 1 << 15;

/// The files that no worker has taken yet, each with the cursor of its last reading.
type Queue<'a> = Mutex<std::vec::IntoIter<(&'a Trace, Option<String>)>>;

pub(crate) fn read_all(
    store: &Store,
    rules: &Rules,
    files: &[Trace],
    known: &HashMap<Hash, Hash>,
    scan: &mut Scan,
) -> Result<()> {
    let mut work = Vec::with_capacity(files.len());
    for file in files {
        let cursor = if known.contains_key(&file.id) { store.cursor(file.id)? } else { None };
        work.push((file, cursor));
    }
    let queue = &Mutex::new(work.into_iter());
    std::thread::scope(|scope| {
        let (sender, parcels) = mpsc::sync_channel(3);
        for _ in 0..rayon::current_num_threads().min(files.len()) {
            let outbox = Outbox::new(sender.clone());
            scope.spawn(move || read_queue(rules, queue, outbox));
        }
        // The channel closes once the last worker has dropped its sender.
        drop(sender);
        write_all(store, parcels, scan)
    })
}

fn read_queue<'a>(rules: &'a Rules<'a>, queue: &Queue<'a>, mut outbox: Outbox<'a>) {
    while outbox.is_wanted() {
        let next = queue.lock().expect("no holder panics").next();
        let Some((file, cursor)) = next else { break };
        let cursor = cursor.and_then(|cursor| serde_json::from_str(&cursor).ok());
        Collector::read(rules, file, cursor, &mut outbox);
    }
    outbox.flush();
}

fn write_all(store: &Store, parcels: mpsc::Receiver<Vec<Batch>>, scan: &mut Scan) -> Result<()> {
    let mut tallies = Vec::new();
    let mut messages = Vec::new();
    for mut batch in parcels.into_iter().flatten() {
        tallies.append(&mut batch.tallies);
        messages.extend(batch.messages.iter().map(|message| message.id));
        if tallies.len() + messages.len() >= IDS_AT_ONCE {
            count(store, std::mem::take(&mut tallies), scan)?;
            store.mark_as_messages(std::mem::take(&mut messages))?;
        }
        write(store, batch, scan)?;
    }
    store.mark_as_messages(messages)?;
    count(store, tallies, scan)
}

fn count(store: &Store, tallies: Vec<(Hash, bool)>, scan: &mut Scan) -> Result<()> {
    for is_failure in store.tally(tallies)? {
        if is_failure {
            scan.failed_tool_results += 1;
        } else {
            scan.tool_calls += 1;
        }
    }
    Ok(())
}

fn write(store: &Store, mut batch: Batch, scan: &mut Scan) -> Result<()> {
    let file = batch.file;
    for (origin, place, class) in &batch.places {
        match &**class {
            ProjectClass::Excluded(reason) => store.bar(*origin, reason.as_str())?,
            class => {
                store.add_place(*origin, place)?;
                if let Some(project) = class.project() {
                    store.add_project(project)?;
                }
            }
        }
    }
    for (origin, folder) in &batch.reached {
        store.add_reach(*origin, folder)?;
    }
    batch.projects.dedup_by_key(|project| project.id);
    for project in &batch.projects {
        store.add_project(project)?;
    }
    for entry in batch.entries.iter().chain(&batch.messages) {
        store.put(Some(file.id), entry)?;
    }
    for used in &batch.uses {
        store.add_use(used)?;
    }
    if let Some(ending) = batch.ending {
        finish_file(store, file, ending, scan)?;
    }
    Ok(())
}

fn finish_file(store: &Store, file: &Trace, ending: Result<Ending>, scan: &mut Scan) -> Result<()> {
    let path = file.path.to_string_lossy();
    match ending {
        Err(cause) => scan.problems.push(format!("cannot read {path}: {cause:#}")),
        Ok(Ending { reading, cut }) => {
            if let Some(position) = reading.resumed_at {
                store.withdraw(file.id, position, &cut)?;
            }
            if reading.unrecognised {
                scan.problems.push(format!(
                    "{path} gave no turns: it is not a {} trace, or the format has changed",
                    file.format
                ));
            }
            if let Some(version) = &reading.unknown_version {
                scan.problems.push(format!(
                    "{path} is in version {} of the {} format, which is new to this wikiskill, \
                     so some of it may have been missed",
                    crate::base::text::headline(version, 20),
                    file.format
                ));
            }
            scan.files += 1;
            scan.damaged_lines += reading.damaged;
            scan.formats.insert(file.format.into());
            store.move_watermark(
                file.id,
                &path,
                file.stamp,
                &serde_json::to_string(&reading.cursor)?,
            )?;
        }
    }
    Ok(())
}
