//! Validates the maintainer's answer whole, and turns it into a patch.
//! The model chooses pages and writes prose; signatures, evidence and counts come from the packet.

use std::collections::{BTreeSet, HashSet};

use schemars::JsonSchema;
use serde::Deserialize;

use super::packet::{Packet, Shown, Unit};
use crate::boundary::OutputCheck;
use crate::checkout::Checkout;
use crate::edit::{self, Edit, Op};
use crate::error::Result;
use crate::hash::Hash;
use crate::item;
use crate::record::Head;
use crate::text::{headline, one_line};
use crate::wiki::{self, Dismissal, Page, PageKind, PagePatch, Patch, Prose, Sighting, Wiki};

const MAX_TITLE_CHARS: usize = 200;
const MAX_SUMMARY_CHARS: usize = 800;
const MAX_BODY_BYTES: usize = 20_000;
const QUOTES: [char; 4] = ['\'', '"', '`', ' '];

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Answer {
    #[serde(default)]
    #[schemars(!default)]
    pages: Vec<PageAnswer>,
    #[serde(default)]
    #[schemars(!default)]
    dismissed: Vec<Dismissed>,
    #[serde(default)]
    #[schemars(!default)]
    note: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct PageAnswer {
    slug: String,
    records: Vec<String>,
    mixed: Option<bool>,
    kind: Option<PageKind>,
    title: Option<String>,
    summary: Option<String>,
    skills: Option<Vec<String>>,
    defect: Option<String>,
    body: Option<String>,
    edits: Option<Vec<Edit>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct Dismissed {
    record: String,
    reason: String,
}

pub struct Valid {
    pub patch: Patch,
    /// The records that the model read and wrote about.
    pub rests_on: Vec<Hash>,
    /// Every record that the patch cites or dismisses.
    pub consumed: BTreeSet<Hash>,
}

pub struct Judge<'a> {
    pub checkout: &'a Checkout,
    pub wiki: &'a Wiki,
    pub packet: &'a Packet<'a>,
    pub check: &'a OutputCheck<'a>,
}

/// With the packet's own ids, for models that are held to their schema.
pub fn schema(packet: &Packet) -> serde_json::Value {
    let (mut schema, ids) = (
        crate::agent::schema_of::<Answer>(),
        serde_json::json!(packet.shown().map(|shown| &shown.id).collect::<Vec<_>>()),
    );
    schema["properties"]["pages"]["items"]["properties"]["records"]["items"]["enum"] = ids.clone();
    schema["properties"]["dismissed"]["items"]["properties"]["record"]["enum"] = ids;
    schema
}

/// A field that is blank was not given.
fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

impl Shown {
    fn is_named(&self, id: &str) -> bool {
        id.trim().eq_ignore_ascii_case(&self.id)
    }
}

impl PageAnswer {
    fn cites(&self, shown: &Shown) -> bool {
        self.records.iter().any(|id| shown.is_named(id))
    }

    fn written(&self) -> String {
        let edits = self.edits.iter().flatten().map(|edit| edit.content.as_str());
        let prose = [&self.title, &self.summary, &self.body].into_iter().filter_map(given);
        [self.slug.as_str()]
            .into_iter()
            .chain(prose)
            .chain(edits)
            .chain(self.skills.iter().flatten().map(String::as_str))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

impl Answer {
    fn dismissal(&self, shown: &Shown) -> Option<&Dismissed> {
        self.dismissed.iter().find(|dismissed| shown.is_named(&dismissed.record))
    }

    /// Mends slips that have one meaning. A record that is both cited and dismissed is kept, which loses nothing.
    fn tidy(&mut self, packet: &Packet) {
        self.pages.iter_mut().for_each(|page| page.slug = page.slug.trim_matches(QUOTES).to_owned());
        for shown in packet.shown().filter(|shown| self.pages.iter().any(|page| page.cites(shown))) {
            self.dismissed.retain(|dismissed| !shown.is_named(&dismissed.record));
        }
    }

    /// Entries for one slug become one.
    fn merge_repeated_slugs(&mut self) {
        let mut merged: Vec<PageAnswer> = Vec::new();
        for page in self.pages.drain(..) {
            match merged.iter_mut().find(|earlier| earlier.slug == page.slug) {
                Some(earlier) => {
                    earlier.records.extend(page.records);
                    earlier.mixed = earlier.mixed.max(page.mixed);
                    earlier.skills.get_or_insert_default().extend(page.skills.into_iter().flatten());
                    earlier.edits.get_or_insert_default().extend(page.edits.into_iter().flatten());
                }
                None => merged.push(page),
            }
        }
        self.pages = merged;
    }
}

impl Judge<'_> {
    pub fn validate(&self, mut answer: Answer) -> Result<Result<Valid, Vec<String>>> {
        answer.tidy(self.packet);
        answer.merge_repeated_slugs();
        // Alone, because every other message quotes the answer.
        let leaks = self.leaks(&answer)?;
        if !leaks.is_empty() {
            return Ok(Err(leaks));
        }
        let mut problems = self.misnamed_records(&answer);
        let mut pages = Vec::new();
        for page in &answer.pages {
            match self.page_patch(page, &answer) {
                Ok(patch) => pages.push(patch),
                Err(problem) => problems.push(format!("page `{}`: {problem}", headline(&page.slug, 80))),
            }
        }
        if !problems.is_empty() {
            return Ok(Err(problems));
        }
        let patch = Patch { pages, dismissals: Vec::new(), note: headline(&answer.note, 300) };
        let mut valid = Valid {
            patch,
            rests_on: self.packet.shown().map(|shown| shown.record.head.id).collect(),
            consumed: BTreeSet::new(),
        };
        self.packet.units.iter().for_each(|unit| self.place(unit, &answer, &mut valid));
        if valid.consumed.is_empty() {
            return Ok(Err(vec!["no failing record is on a page or dismissed".into()]));
        }
        self.finish(&answer, &mut valid);
        Ok(Ok(valid))
    }

    fn leaks(&self, answer: &Answer) -> Result<Vec<String>> {
        let pages = answer
            .pages
            .iter()
            .enumerate()
            .map(|(index, page)| (format!("entry {} of `pages`", index + 1), page.written()));
        let reasons = answer
            .dismissed
            .iter()
            .enumerate()
            .map(|(index, dismissed)| (format!("entry {} of `dismissed`", index + 1), dismissed.reason.clone()));
        let mut leaks = Vec::new();
        for (place, text) in pages.chain(reasons).chain([("`note`".to_owned(), answer.note.clone())]) {
            leaks.extend(self.check.leak(&text)?.map(|leak| format!("{place} holds {leak}; say it in general terms")));
        }
        Ok(leaks)
    }

    fn misnamed_records(&self, answer: &Answer) -> Vec<String> {
        let ids = answer
            .pages
            .iter()
            .flat_map(|page| &page.records)
            .chain(answer.dismissed.iter().map(|dismissed| &dismissed.record));
        let unknown = ids.filter(|id| !self.packet.shown().any(|shown| id.trim().eq_ignore_ascii_case(&shown.id)));
        let named = |id: &String| {
            if crate::regex!(r"^[A-Za-z]?[0-9]{1,4}$").is_match(id) {
                format!("`{id}`")
            } else {
                "one of the ids given".into()
            }
        };
        unknown.map(|id| format!("{} is not the id of a record", named(id))).collect()
    }

    /// The prose of one page. Its records are added by [`Self::place`].
    fn page_patch(&self, page: &PageAnswer, answer: &Answer) -> Result<PagePatch, String> {
        let existing = self.wiki.pages.get(&page.slug);
        if existing.is_none() && !wiki::is_slug(&page.slug) {
            return Err("a slug is lower-case words joined by hyphens, 80 characters at most".into());
        } else if let Some(target) = existing.and_then(|page| page.merged_into.as_ref()) {
            return Err(format!("it was merged into `{target}`; use that page"));
        } else if page.records.is_empty() {
            return Err("it lists no records".into());
        }
        let mut patch = match existing {
            Some(existing) => revision(page, existing)?,
            None => creation(page)?,
        };
        let before = existing.map_or("", |page| &page.prose.body);
        self.check_prose(&patch.outcome, before, answer)?;
        // A phrase in place of a name is left out, which is not worth a second call.
        let names = page.skills.iter().flatten().map(|name| name.trim_matches(QUOTES));
        let names = names.map(|name| self.checkout.catalog.find(name).map_or(name, |item| &item.name));
        let is_name = |name: &&str| item::is_valid_name(name) || self.checkout.catalog.get(name).is_some();
        patch.skills.extend(names.filter(is_name).map(str::to_owned));
        patch.defect = given(&page.defect).map(str::to_owned);
        match &patch.defect {
            Some(defect)
                if existing.is_none_or(|page| page.defect != patch.defect) && !self.is_cited_defect(defect, page) =>
            {
                Err("`defect` must be an owner/repo#n that one of its records from this repository names; leave it out"
                    .into())
            }
            _ => Ok(patch),
        }
    }

    fn check_prose(&self, prose: &Prose, before: &str, answer: &Answer) -> Result<(), String> {
        let tree = self.checkout.repo.working_tree();
        let is_page =
            |slug: &str| self.wiki.pages.contains_key(slug) || answer.pages.iter().any(|page| page.slug == slug);
        let exists = |path: &str| {
            path.strip_prefix("wiki/patterns/").and_then(|file| file.strip_suffix(".md")).is_some_and(is_page)
                || tree.is_file(path)
        };
        let broken = |body| wiki::broken_links(body, exists).len();
        let rules = [
            (prose.title.chars().count() <= MAX_TITLE_CHARS, "the title is too long"),
            (prose.summary.chars().count() <= MAX_SUMMARY_CHARS, "the summary is too long; two sentences are enough"),
            (prose.body.len() <= MAX_BODY_BYTES.max(before.len()), "the body is too long; keep it to about 30 lines"),
            (broken(&prose.body) <= broken(before), "it links to a file that does not exist"),
            (!prose.body.contains("\n<<<<<<< "), "a line of the body starts like a merge conflict; indent it"),
            // Edits that are each harmless can join up.
            (
                self.checkout.boundary.check(&prose.body).is_ok() || self.checkout.boundary.check(before).is_err(),
                "the edited body holds a credential or a tenant literal",
            ),
        ];
        rules.iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, problem)| Err((*problem).to_owned()))
    }

    fn is_cited_defect(&self, defect: &str, page: &PageAnswer) -> bool {
        let spellings = [defect.to_lowercase(), defect.to_lowercase().replace('#', "/issues/")];
        let names_it = |shown: &Shown| {
            let text = shown.record.text.to_lowercase();
            spellings.iter().any(|spelling| {
                text.split(spelling).skip(1).any(|after| !after.starts_with(|c: char| c.is_ascii_digit()))
            })
        };
        wiki::is_defect(defect)
            && self
                .packet
                .shown()
                .any(|shown| page.cites(shown) && shown.record.head.foreign.is_none() && names_it(shown))
    }

    /// Attaches or dismisses a unit: whole if its examples were judged alike, else example by example.
    fn place(&self, Unit { group, examples }: &Unit, answer: &Answer, valid: &mut Valid) {
        let citing = |shown: &Shown| -> Vec<usize> {
            (0..answer.pages.len()).filter(|&index| answer.pages[index].cites(shown)).collect()
        };
        let pages: BTreeSet<usize> = examples.iter().flat_map(citing).collect();
        let dismissal = examples.iter().find_map(|shown| answer.dismissal(shown));
        let dismiss = |signature, conversations, dismissed: &Dismissed| Dismissal {
            date: self.checkout.host.today(),
            signature,
            conversations,
            reason: headline(&dismissed.reason, 200),
        };
        if pages.is_empty() && dismissal.is_none() {
            return;
        }
        let alike = pages.len() + usize::from(dismissal.is_some()) == 1
            && !pages.iter().any(|&index| answer.pages[index].mixed == Some(true));
        if alike && group.review.is_none() {
            valid.consumed.extend(group.members.iter().map(|head| head.id));
            match pages.first() {
                Some(&index) => cite(&mut valid.patch.pages[index], group.signature, &group.members),
                None => valid
                    .patch
                    .dismissals
                    .extend(dismissal.map(|dismissed| dismiss(group.signature, group.conversations, dismissed))),
            }
            return;
        }
        for shown in examples {
            let head = &shown.record.head;
            for (nth, index) in citing(shown).into_iter().enumerate() {
                let page = &mut valid.patch.pages[index];
                // A signature belongs to one page, so any other gets one that is derived from it.
                let signature = if nth == 0 && group.review.is_none() { head.id } else { head.id.with(&page.slug) };
                if group.review.as_ref() != Some(&page.slug) {
                    cite(page, signature, &[head]);
                }
                valid.consumed.insert(head.id);
            }
            if let Some(dismissed) = answer.dismissal(shown) {
                valid.patch.dismissals.extend(group.review.is_none().then(|| dismiss(head.id, 1, dismissed)));
                valid.consumed.insert(head.id);
            }
        }
        if let Some(page) = group.review.as_ref().and_then(|slug| self.wiki.pages.get(slug)) {
            let pages = &mut valid.patch.pages;
            let index = pages.iter().position(|patch| patch.slug == page.slug).unwrap_or(pages.len());
            pages.extend((index == pages.len()).then(|| PagePatch::new(&page.slug, page.prose.clone())));
            pages[index].signatures.push(group.signature);
        }
    }

    fn finish(&self, answer: &Answer, valid: &mut Valid) {
        // A good turn is evidence for a strategy, and only contrast for anything else.
        for (page, patch) in answer
            .pages
            .iter()
            .zip(&mut valid.patch.pages)
            .filter(|(_, patch)| patch.outcome.kind == PageKind::Strategy)
        {
            for head in self.packet.contrast.iter().filter(|shown| page.cites(shown)).map(|shown| &shown.record.head) {
                let signature = if valid.consumed.insert(head.id) { head.id } else { head.id.with(&page.slug) };
                cite(patch, signature, &[head]);
            }
        }
        valid.patch.pages.retain(|patch| !patch.signatures.is_empty());
        for patch in &mut valid.patch.pages {
            let known = self
                .wiki
                .pages
                .get(&patch.slug)
                .into_iter()
                .flat_map(|page| &page.evidence)
                .map(|evidence| evidence.reference.hash());
            patch.reviewed = known
                .chain(patch.sightings.iter().map(|sighting| sighting.reference.hash()))
                .collect::<HashSet<_>>()
                .len();
        }
    }
}

fn cite(page: &mut PagePatch, signature: Hash, heads: &[&Head]) {
    page.signatures.push(signature);
    page.sightings.extend(heads.iter().copied().map(Sighting::of));
}

fn creation(page: &PageAnswer) -> Result<PagePatch, String> {
    let (title, summary, body) = (given(&page.title), given(&page.summary), given(&page.body));
    let (Some(kind), Some(title), Some(summary), Some(body)) = (page.kind, title, summary, body) else {
        let fields = [("`kind`", page.kind.map(|_| "")), ("`title`", title), ("`summary`", summary), ("`body`", body)];
        let blank: Vec<&str> = fields.iter().filter(|(_, value)| value.is_none()).map(|(name, _)| *name).collect();
        return Err(format!("no such page exists, and a new one needs what is missing or blank: {}", blank.join(", ")));
    };
    let body = edit::apply(&format!("\n{body}\n"), page.edits.as_deref().unwrap_or_default())?;
    // Should a teammate create the same slug first, this text joins theirs.
    let edits = vec![Edit { op: Op::Append, target: None, content: body.clone() }];
    Ok(PagePatch {
        edits,
        ..PagePatch::new(&page.slug, Prose { title: one_line(title), summary: one_line(summary), kind, body })
    })
}

fn revision(page: &PageAnswer, existing: &Page) -> Result<PagePatch, String> {
    let mut patch = PagePatch::new(&page.slug, existing.prose.clone());
    patch.edits = page.edits.clone().unwrap_or_default();
    if let Some(body) = given(&page.body) {
        // The model took the page for new. What is there may be a person's words, so it only gains.
        let known = one_line(&existing.prose.body);
        let fresh: Vec<&str> = body.split("\n\n").filter(|paragraph| !known.contains(&one_line(paragraph))).collect();
        patch.edits.extend((!fresh.is_empty()).then(|| Edit {
            op: Op::Append,
            target: None,
            content: format!("\n{}", fresh.join("\n\n")),
        }));
    } else {
        (patch.title, patch.summary, patch.kind) =
            (given(&page.title).map(one_line), given(&page.summary).map(one_line), page.kind);
    }
    patch.outcome = patch.revise(&existing.prose)?;
    Ok(patch)
}
