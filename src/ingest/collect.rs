//! Turns one file's turns into scrubbed entries for the store's writer.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use chrono::{DateTime, Utc};
use foldhash::{HashSet, HashSetExt};

use super::files::Trace;
use super::outbox::{Batch, Ending, Outbox};
use crate::base::error::Result;
use crate::base::hash::{Hash, plain_sha256};
use crate::base::ids::BodyVersion;
use crate::base::record::{ItemUse, RawRecord, RecordMeta, RefKind};
use crate::item::{Catalog, Versions};
use crate::privacy::{PrivacyFilter, Scrubber};
use crate::store::{Entry, Use};
use crate::trace::{self, Cursor, Detection, EventKind, Listener, Place, Step, Turn};
use crate::workspace::{Exclusion, ProjectClass, ProjectClassifier, Workspace};

/// The reason stored for a client's record that is not about our items.
pub(crate) const CLIENT: &str = "client";
/// The reason stored for another project's message where none of our items was on offer.
const UNRELATED: &str = "unrelated";
/// An item that fired longer ago than this is context, not what a record is about.
const RELEVANT_TURNS: u32 = 3;

pub(crate) struct Rules<'a> {
    pub now: DateTime<Utc>,
    pub classifier: &'a ProjectClassifier,
    pub privacy: &'a PrivacyFilter,
    pub catalog: &'a Catalog,
    pub versions: Versions<'a>,
    /// The folder that each slug stands for. Finding one walks the disk.
    slugs: Mutex<HashMap<String, String>>,
}

impl<'a> Rules<'a> {
    pub(crate) fn new(workspace: &'a Workspace) -> Result<Self> {
        Ok(Self {
            now: workspace.host.now,
            classifier: workspace.classifier()?,
            privacy: &workspace.privacy,
            catalog: &workspace.catalog,
            versions: Versions::new(&workspace.catalog, workspace.root()),
            slugs: Mutex::default(),
        })
    }

    /// A time in the future comes from a wrong clock, and the file's own time stands in for it.
    pub(crate) fn believable(
        &self,
        time: Option<DateTime<Utc>>,
        modified: DateTime<Utc>,
    ) -> DateTime<Utc> {
        match time {
            Some(time) if time <= self.now => time,
            _ => modified.min(self.now),
        }
    }

    pub(crate) fn is_about_our_items(&self, items: &[ItemUse]) -> bool {
        concerned(self.catalog, items).next().is_some()
    }

    /// A draft as it will be stored: scrubbed, or only the reason why it is refused.
    pub(crate) fn entry(
        &self,
        draft: &RawRecord,
        class: &ProjectClass,
        position: u64,
        scrubber: &mut Scrubber,
    ) -> Entry {
        let root = match class.project() {
            Some(project) => Some(project.root.as_str()),
            None => self.classifier.root().to_str(),
        };
        let record = match class {
            ProjectClass::Excluded(bar) => Err(bar.as_str()),
            ProjectClass::Client(_) if !self.is_about_our_items(&draft.meta.items) => Err(CLIENT),
            _ => scrubber.scrub(draft, root).map_err(|violation| violation.kind()),
        };
        let size = draft.parts.iter().map(|part| part.text.len() + 1).sum();
        Entry { id: draft.meta.id, origin: draft.meta.origin, position, size, record }
    }
}

/// The names of our items that a record with these uses is about.
pub(crate) fn concerned<'a>(
    catalog: &'a Catalog,
    items: &'a [ItemUse],
) -> impl Iterator<Item = &'a str> {
    items
        .iter()
        .filter(|used| used.age <= RELEVANT_TURNS)
        .filter_map(|used| Some(catalog.ours(used)?.id.as_str()))
}

pub(crate) struct Collector<'a, 's> {
    rules: &'a Rules<'a>,
    outbox: &'s mut Outbox<'a>,
    batch: Batch<'a>,
    scrubber: Scrubber<'a>,
    cut: HashSet<Hash>,
    entered: HashSet<Place>,
    /// The place that was classified last. Most records share theirs with the one before.
    last_place: Option<(Arc<Place>, Arc<ProjectClass>)>,
    barred: Option<Exclusion>,
}

impl<'a, 's> Collector<'a, 's> {
    /// Reads a file, and puts what it holds into `outbox`.
    pub(crate) fn read(
        rules: &'a Rules<'a>,
        file: &'a Trace,
        cursor: Option<Cursor>,
        outbox: &'s mut Outbox<'a>,
    ) {
        let mut collector = Self {
            rules,
            outbox,
            batch: Batch::new(file),
            scrubber: rules.privacy.scrubber(),
            cut: HashSet::new(),
            entered: HashSet::new(),
            last_place: None,
            barred: None,
        };
        let request = trace::Request { path: &file.path, part: file.part.as_deref(), cursor };
        let reading = trace::reader(file.format).read(request, &mut collector);
        let Self { batch, cut, outbox, .. } = collector;
        outbox.put(Batch { ending: Some(reading.map(|reading| Ending { reading, cut })), ..batch });
    }

    fn time(&self, step: &Step) -> DateTime<Utc> {
        self.rules.believable(step.stamp.time(), self.batch.file.modified)
    }

    /// A record is as private as the most private project that any of its steps was in or names.
    fn class(&mut self, cut: &Detection, reached: Option<&Arc<ProjectClass>>) -> Arc<ProjectClass> {
        let classifier = self.rules.classifier;
        let mut classes = Vec::from_iter(reached.cloned());
        let mut place = &cut.anchor.place;
        for (step, part) in &cut.parts {
            if !Arc::ptr_eq(place, &step.place) {
                place = &step.place;
                classes.push(self.classify(place));
            }
            if let Some(class) = classifier.mentioned_in(part.text, Path::new(&place.folder)) {
                classes.push(class);
            }
        }
        let mut strictest = self.classify_again(&cut.anchor.place);
        for class in classes {
            if self.privacy(&class) > self.privacy(&strictest) {
                strictest = class;
            }
        }
        strictest
    }

    fn classify_again(&mut self, place: &Arc<Place>) -> Arc<ProjectClass> {
        if let Some((last, class)) = &self.last_place
            && Arc::ptr_eq(last, place)
        {
            return Arc::clone(class);
        }
        let class = self.classify(place);
        self.last_place = Some((Arc::clone(place), Arc::clone(&class)));
        class
    }

    /// A trace that records no folder is known by the folder that it is in.
    fn classify(&self, place: &Place) -> Arc<ProjectClass> {
        match self.batch.file.path.parent() {
            Some(folder) if place.folder.is_empty() => {
                self.rules.classifier.classify_folder(folder)
            }
            _ => self.rules.classifier.classify(place),
        }
    }

    fn privacy(&self, class: &ProjectClass) -> u8 {
        match class {
            ProjectClass::Home => 0,
            ProjectClass::Own(project) | ProjectClass::Held(project)
                if self.rules.classifier.is_above_home(project) =>
            {
                0
            }
            ProjectClass::Own(_) => 1,
            ProjectClass::Client(_) => 2,
            ProjectClass::Held(_) => 3,
            ProjectClass::Excluded(_) => 4,
        }
    }

    /// The client's project that a call of this turn reached into. One that reached into a skipped
    /// project excludes the whole conversation, as working there does.
    fn follow_calls(&mut self, turn: &Turn) -> Option<Arc<ProjectClass>> {
        let mut client = None;
        for step in &turn.steps {
            let EventKind::Call(call) = &step.kind else { continue };
            let cwd = Path::new(&step.place.folder);
            let Some(class) = self.rules.classifier.mentioned_in(&call.detail, cwd) else {
                continue;
            };
            if let ProjectClass::Excluded(exclusion) = *class {
                self.barred = Some(exclusion);
                self.batch.places.push((turn.conversation, Place::default(), class));
                return None;
            }
            if let Some(project) = class.project() {
                self.batch.reached.push((turn.conversation, project.root.clone()));
            }
            client = Some(class);
        }
        client
    }

    fn offers_our_items(&self, turn: &Turn) -> bool {
        turn.offered.as_ref().is_some_and(|offered| !offered.is_empty())
            || turn.items_at(usize::MAX).iter().any(|used| self.rules.catalog.ours(used).is_some())
    }

    /// Another project's messages matter here only if one of our items was on offer there.
    fn add_message(
        &mut self,
        turn: &Turn,
        next: Option<&Turn>,
        mut message: Detection,
        class: &ProjectClass,
    ) {
        self.cut.insert(message.id);
        if let Some(project) = class.project() {
            let is_on_offer =
                self.offers_our_items(turn) || next.is_some_and(|next| self.offers_our_items(next));
            if !is_on_offer {
                // Refused, and not just passed over: its folder may once have counted as ours.
                self.batch.messages.push(Entry {
                    id: message.id,
                    origin: turn.conversation,
                    position: turn.position(),
                    size: 0,
                    record: Err(UNRELATED),
                });
                return;
            }
            self.batch.projects.push(project.clone());
        }
        let mut entry = self.entry(turn, &message, class);
        // What the agent had just said or done may be all that is wrong with it.
        if entry.record.is_err() && message.parts.len() > 1 {
            message.parts.drain(..message.parts.len() - 1);
            entry = self.entry(turn, &message, class);
        }
        self.batch.messages.push(entry);
    }

    fn note_uses(&mut self, turn: &Turn) {
        for fired in &turn.fired {
            let Some(item) = self.rules.catalog.ours(&fired.item) else { continue };
            let step = &turn.steps[fired.step];
            self.batch.uses.push(Use {
                id: step.stamp.id().with(&item.id),
                origin: turn.conversation,
                item: item.id.clone(),
                version: fired.item.version,
                at: self.time(step),
            });
        }
    }

    fn entry(&mut self, turn: &Turn, cut: &Detection, class: &ProjectClass) -> Entry {
        let meta = RecordMeta {
            id: cut.id,
            signature: cut.signature,
            signal: cut.signal,
            strength: cut.strength,
            kind: RefKind::Session,
            origin: turn.conversation,
            foreign: class.project().map(|project| project.id),
            at: self.time(cut.anchor),
            agent: <&str>::from(self.batch.file.format).into(),
            model: turn.model.clone(),
            items: cut.items.as_slice().into(),
        };
        let draft = RawRecord {
            meta,
            label: &cut.label,
            parts: cut.parts.iter().map(|(_, part)| *part).collect(),
        };
        let barred = self.barred.map(ProjectClass::Excluded);
        let class = barred.as_ref().unwrap_or(class);
        self.rules.entry(&draft, class, turn.position(), &mut self.scrubber)
    }
}

impl Listener for Collector<'_, '_> {
    fn enter(&mut self, conversation: Hash, place: &Place) -> bool {
        if self.entered.insert(place.clone()) {
            let class = self.classify(place);
            if let ProjectClass::Excluded(bar) = *class {
                self.barred = Some(bar);
            }
            let mut place = place.clone();
            if place.folder.is_empty() {
                place.folder =
                    self.batch.file.path.with_file_name("").to_string_lossy().into_owned();
            }
            self.batch.places.push((conversation, place, class));
        }
        self.barred != Some(Exclusion::Skipped)
    }

    fn identify(&self, name: &str, text: &str) -> (BodyVersion, bool) {
        self.rules.versions.identify(name, text)
    }

    fn our_item(&self, name: &str) -> Option<&str> {
        self.rules.catalog.find(name).map(|item| item.id.as_str())
    }

    fn folder_with_sha256(&self, hash: &str) -> Option<String> {
        let mut folders =
            self.rules.classifier.known_folders().into_iter().filter_map(Path::to_str);
        folders.find(|folder| plain_sha256(folder.as_bytes()) == hash).map(str::to_owned)
    }

    fn folder_with_slug(&self, slug: &str) -> String {
        let mut slugs = self.rules.slugs.lock().expect("no holder panics");
        let folder = slugs.entry(slug.to_owned()).or_insert_with(|| {
            self.rules.classifier.folder_with_slug(slug, &[]).to_string_lossy().into_owned()
        });
        folder.clone()
    }

    fn tally(&mut self, id: Hash, failure: bool) {
        self.batch.tallies.push((id, failure));
    }

    fn turn(&mut self, turn: &Turn, next: Option<&Turn>) {
        let reached = self.follow_calls(turn);
        for cut in trace::detect(turn, next) {
            self.cut.insert(cut.id);
            let class = self.class(&cut, reached.as_ref());
            if let Some(project) = class.project() {
                self.batch.projects.push(project.clone());
            }
            let entry = self.entry(turn, &cut, &class);
            self.batch.entries.push(entry);
        }
        for message in trace::messages(turn, next) {
            let class = self.class(&message, reached.as_ref());
            self.add_message(turn, next, message, &class);
        }
        self.scrubber.end_turn();
        if self.barred.is_none() {
            self.note_uses(turn);
        }
        if self.batch.is_full() {
            let fresh = Batch::new(self.batch.file);
            self.outbox.put(std::mem::replace(&mut self.batch, fresh));
        }
    }
}
