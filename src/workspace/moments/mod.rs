//! The conversation around a record, kept for replays because transcripts expire.
//!
//! It is raw transcript, so it never comes from a client's project, each part passes the privacy
//! filter, and it is checked again whenever it is loaded.

mod paths;
mod projects;
mod trim;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

pub(crate) use paths::WORKSPACE_MARK;
use serde::{Deserialize, Serialize};

use super::Workspace;
use crate::base::config::Format;
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::base::history::Message;
use crate::base::record::{RecordMeta, RefKind, Signal};
use crate::base::text::printable;
use crate::store::{CacheKind, Source};
use crate::trace;
use crate::trace::history::{Conversation, Excerpt};
use crate::wiki::Page;

pub(crate) const MOMENTS_A_PAGE: usize = 6;
/// How many of the agent's steps before the record's own can be replayed.
const EARLIER_STEPS: usize = 8;
pub(crate) const LEFT_OUT: &str = "[Left out]";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Moment {
    messages: Vec<Message>,
    /// The index of the step that the record is about.
    step: usize,
    pub branch: String,
    /// The folder that [`WORKSPACE_MARK`] took the place of. It is never sent, nor are `targets`.
    root: String,
    /// The commands and paths of all the conversation's calls, trimmed ones too.
    targets: Vec<String>,
}

/// A conversation cut just before one step.
#[derive(Debug, Clone)]
pub(crate) struct Cut {
    pub history: Vec<Message>,
    /// What the agent did next at the time.
    pub original: Message,
}

impl Moment {
    /// The steps that can be replayed, by their number and their index. The record's own is 0.
    fn steps(&self) -> Vec<(i32, usize)> {
        let is_step = |index: &usize| self.messages[*index].is_step();
        let earlier = (1..self.step).rev().filter(is_step).take(EARLIER_STEPS);
        let mut steps: Vec<(i32, usize)> = (1..).map(|back| -back).zip(earlier).collect();
        steps.reverse();
        steps.extend((0..).zip((self.step..self.messages.len()).filter(is_step)));
        steps
    }

    /// The messages from the last request before those steps on, each step with its number.
    pub(crate) fn ending(&self) -> Vec<(Option<i32>, &Message)> {
        let steps = self.steps();
        let first = steps[0].1;
        let earlier = self.messages[..first].iter().rev();
        let request = earlier.filter(|message| message.loads.is_none()).find(|one| !one.is_step());
        let mut ending = Vec::from_iter(request.map(|request| (None, request)));
        for (index, message) in self.messages.iter().enumerate().skip(first) {
            let number = steps.iter().find(|step| step.1 == index).map(|step| step.0);
            ending.push((number, message));
        }
        ending
    }

    pub(crate) fn cut(&self, number: i32) -> Option<Cut> {
        let (_, index) = self.steps().into_iter().find(|step| step.0 == number)?;
        let original = self.messages[index].clone();
        let mut history = self.messages[..index].to_vec();
        let upcoming = std::slice::from_ref(&original);
        trim::clear_old_results(&mut history, upcoming);
        trim::shorten(&mut history);
        Some(Cut { history, original })
    }
}

impl Workspace {
    /// Keeps the moments of up to six records of each page, and gives each page's records.
    pub(crate) fn keep_moments<'p>(
        &self,
        pages: impl Iterator<Item = &'p Page>,
        metas: &[RecordMeta],
    ) -> Result<BTreeMap<String, Vec<Hash>>> {
        let mut kept = self.store.records_with(CacheKind::Moment)?;
        let behind = records_by_page(pages, metas);
        loop {
            let mut chosen = BTreeMap::new();
            for (slug, records) in &behind {
                chosen.insert((*slug).to_owned(), choose(records, &kept));
            }
            let missing: Vec<Hash> =
                chosen.values().flatten().copied().filter(|id| !kept.contains_key(id)).collect();
            if missing.is_empty() {
                return Ok(chosen);
            }
            kept.extend(missing.iter().map(|id| (*id, false)));
            self.store.transaction(|| {
                self.cut_moments(&missing, &mut |id, moment| {
                    kept.insert(id, moment.is_some());
                    let key = id.to_string();
                    self.store.remember_with(
                        Some(id),
                        CacheKind::Moment,
                        &key,
                        self.host.now,
                        &moment,
                    )
                })
            })?;
        }
    }

    /// From the store or else from the trace, if today's profile lets a model see it.
    pub(crate) fn moment(&self, record: Hash) -> Result<Option<Moment>> {
        let moment = self.allowed_moment(record, self.stored_moment(record)?)?;
        if moment.is_some() {
            self.require_a_scan_with_these_lists()?;
        }
        Ok(moment)
    }

    fn stored_moment(&self, record: Hash) -> Result<Option<Moment>> {
        let stored: Option<Option<Moment>> =
            self.store.cached(CacheKind::Moment, &record.to_string())?;
        Ok(stored.flatten())
    }

    /// `stored` if today's profile allows all of it, or else a fresh cut.
    fn allowed_moment(&self, record: Hash, stored: Option<Moment>) -> Result<Option<Moment>> {
        let Some(cleared) = self.cleared(record)? else { return Ok(None) };
        if let Some(moment) = stored {
            let texts = moment.texts_as_written();
            if self.may_replay(&cleared.meta, &texts)?
                && texts.iter().all(|text| self.is_clear(text))
            {
                return Ok(Some(moment));
            }
        }
        let mut found = None;
        self.cut_moments(&[record], &mut |_, moment| {
            found = moment;
            Ok(())
        })?;
        Ok(found)
    }

    /// After a change of the profile: erases each moment that it refuses any of, with its runs.
    pub(crate) fn recheck_moments(&self) -> Result<()> {
        for record in self.store.records_with(CacheKind::Moment)?.into_keys() {
            let stored = self.stored_moment(record)?;
            if stored.is_none() || stored != self.allowed_moment(record, stored.clone())? {
                self.store.erase_memos_of(record)?;
            }
        }
        Ok(())
    }

    /// Reads each trace once. A record whose project is only held is passed over, for later.
    fn cut_moments(
        &self,
        records: &[Hash],
        take: &mut dyn FnMut(Hash, Option<Moment>) -> Result<()>,
    ) -> Result<()> {
        let mut by_source: BTreeMap<Hash, Vec<(RecordMeta, Source)>> = BTreeMap::new();
        for &id in records {
            if let Some(record) = self.cleared(id)?
                && let Some(source) = self.store.source_of(id)?
            {
                by_source.entry(source.id).or_default().push((record.meta.clone(), source));
            }
        }
        for records in by_source.into_values() {
            let conversation = read(&records[0].0, &records[0].1).unwrap_or_default();
            let everything = conversation.everything();
            let texts: Vec<String> = everything.iter().flat_map(Message::texts).collect();
            let targets = self.targets_to_keep(&everything);
            for (meta, source) in records {
                let mut moment = None;
                if let Some(excerpt) = conversation.around(source.cut_as)
                    && self.may_replay(&meta, &texts)?
                {
                    moment = self.moment_from(excerpt, targets.clone());
                }
                take(meta.id, moment)?;
            }
        }
        Ok(())
    }

    fn moment_from(&self, excerpt: Excerpt, targets: Vec<String>) -> Option<Moment> {
        let Excerpt { mut messages, step, place } = excerpt;
        let is_well_formed = step > 0 && !messages[0].is_step() && !messages[step].is_empty();
        if !is_well_formed {
            return None;
        }
        let root = paths::project_root(&messages, &place.folder, self.root());
        let branch = if self.is_clear(&place.branch) { place.branch } else { String::new() };
        let kept_root = if self.is_clear(&root) { root.clone() } else { ".".into() };
        let whole = Moment { messages, step, branch, root: kept_root, targets };
        let first = whole.steps()[0].1;
        messages = whole.messages;
        let mut ending = messages.split_off(first);
        trim::clear_old_results(&mut messages, &ending);
        // Before anything is cut short, which could halve a key.
        for message in messages.iter_mut().chain(&mut ending) {
            message.rewrite(&|text| paths::marked(&printable(text), &root));
            self.leave_out_refused(message);
        }
        trim::shorten(&mut messages);
        for message in &mut ending {
            trim::clip_long_parts(message);
        }
        let step = messages.len() + step - first;
        messages.extend(ending);
        Some(Moment { messages, step, ..whole })
    }

    fn is_clear(&self, text: &str) -> bool {
        self.privacy.check_strictly(text).is_ok()
    }

    /// A part that the filter refuses goes whole: a message, a call or a result.
    fn leave_out_refused(&self, message: &mut Message) {
        message.loads.take_if(|load| !self.is_clear(&load.line()));
        if !self.is_clear(&message.text) {
            message.text = LEFT_OUT.into();
        }
        message.tool_calls.retain(|call| self.is_clear(&call.line()));
        for call in &mut message.tool_calls {
            if !self.is_clear(&call.result) {
                call.result = LEFT_OUT.into();
            }
        }
    }
}

/// None for a trace that is gone or cannot be read.
fn read(meta: &RecordMeta, source: &Source) -> Option<Conversation> {
    let format: Format = meta.agent.parse().ok()?;
    let path = Path::new(&source.path);
    let mut part = None;
    if let Some(parts) = trace::reader(format).parts(path) {
        let mut names = parts.ok()?.into_iter().map(|(name, _)| name);
        part = Some(names.find(|name| trace::source_id(format, path, Some(name)) == source.id)?);
    }
    Conversation::read(format, path, part.as_deref()).ok()
}

/// This repository's first, and then the newest.
fn records_by_page<'p, 'm>(
    pages: impl Iterator<Item = &'p Page>,
    metas: &'m [RecordMeta],
) -> BTreeMap<&'p str, Vec<&'m RecordMeta>> {
    let mut slugs: HashMap<Hash, &str> = HashMap::new();
    for page in pages {
        slugs.extend(page.signatures.iter().map(|signature| (*signature, page.slug.as_str())));
    }
    let mut behind: BTreeMap<&str, Vec<&RecordMeta>> = BTreeMap::new();
    for meta in metas {
        if meta.kind == RefKind::Session
            && meta.signal != Signal::Message
            && let Some(slug) = slugs.get(&meta.id).or(slugs.get(&meta.signature))
        {
            behind.entry(slug).or_default().push(meta);
        }
    }
    for records in behind.values_mut() {
        records.sort_by_key(|meta| (meta.foreign.is_some(), Reverse(meta.at), meta.id));
    }
    behind
}

/// A moment that is kept stays, since a case may name it. The free places go to other
/// conversations first.
fn choose(records: &[&RecordMeta], kept: &HashMap<Hash, bool>) -> Vec<Hash> {
    let mut chosen: Vec<&RecordMeta> =
        records.iter().copied().filter(|meta| kept.get(&meta.id) == Some(&true)).collect();
    for may_repeat in [false, true] {
        for &meta in records.iter().filter(|meta| !kept.contains_key(&meta.id)) {
            if chosen.len() < MOMENTS_A_PAGE
                && chosen.iter().all(|other| other.id != meta.id)
                && (may_repeat || chosen.iter().all(|other| other.origin != meta.origin))
            {
                chosen.push(meta);
            }
        }
    }
    chosen.iter().take(MOMENTS_A_PAGE).map(|meta| meta.id).collect()
}
