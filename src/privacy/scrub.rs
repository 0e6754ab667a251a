//! Makes the only kind of record that a prompt or the store accepts.

use std::borrow::Cow;

use foldhash::{HashSet, HashSetExt};
use memchr::memmem::Finder;

use super::{Examples, PrivacyFilter, Violation};
use crate::base::record::{RawRecord, Record, RecordMeta};
use crate::base::text::{clip, headline, lines, printable, with_folder_as};

/// How much text that has passed is remembered from one turn to the next.
const REMEMBERED_BYTES: usize = 128 << 10;

/// A record that passed the filter under the current profile. Only this module makes one.
///
/// ```compile_fail
/// fn forge(record: wikiskill::internals::Record) -> wikiskill::internals::Scrubbed {
///     wikiskill::internals::Scrubbed(record)
/// }
/// ```
#[derive(Debug, Clone)]
pub struct Scrubbed(Record);

impl std::ops::Deref for Scrubbed {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.0
    }
}

/// Scrubs the records of one conversation, which share their requests and many steps.
pub struct Scrubber<'a> {
    privacy: &'a PrivacyFilter,
    passed: HashSet<String>,
    passed_bytes: usize,
}

impl PrivacyFilter {
    pub fn scrubber(&self) -> Scrubber<'_> {
        // A set that grows hashes all its texts again.
        Scrubber { privacy: self, passed: HashSet::with_capacity(200), passed_bytes: 0 }
    }

    /// Clears a stored record again, under today's rules.
    pub fn clear(&self, mut record: Record) -> Result<Scrubbed, Violation> {
        // An older version may have stored characters that cannot be seen.
        record.label = printable(&record.label).into_owned();
        record.text = printable(&record.text).into_owned();
        let names = names(&record.meta);
        self.check_strictly(&format!("{}\n{}\n{names}", record.label, record.text))?;
        Ok(Scrubbed(record))
    }
}

impl Scrubber<'_> {
    /// Checks every part whole, and only then clips it. Paths below `project` become relative.
    pub fn scrub(
        &mut self,
        draft: &RawRecord,
        project: Option<&str>,
    ) -> Result<Scrubbed, Violation> {
        let mut text = String::with_capacity(
            draft.parts.iter().map(|part| part.text.len().min(part.keep) + 32).sum(),
        );
        let root = project.filter(|root| root.len() > 1).map(Finder::new);
        for part in &draft.parts {
            let whole = relative_to(root.as_ref(), part.text);
            self.check(part.speaker)?;
            let visible = self.check(&whole)?;
            if part.speaker.len() <= 80 && part.speaker.bytes().all(|byte| byte.is_ascii_graphic())
            {
                text += part.speaker;
            } else {
                text += &headline(part.speaker, 80);
            }
            // Indented, so that no line of a trace can pass for another speaker's.
            let clipped = clip(visible.trim(), part.keep);
            let filled = lines(&clipped).map(str::trim_end).filter(|line| !line.is_empty());
            for (index, line) in filled.enumerate() {
                text += if index == 0 { ": " } else { "\n    " };
                text += line;
            }
            text.push('\n');
        }
        let label = relative_to(root.as_ref(), draft.label);
        self.check(&label)?;
        self.check(&names(&draft.meta))?;
        Ok(Scrubbed(Record { meta: draft.meta.clone(), label: headline(&label, 120), text }))
    }

    /// Keeps memory from following the length of a conversation.
    pub fn end_turn(&mut self) {
        if self.passed_bytes > REMEMBERED_BYTES {
            self.passed.clear();
            self.passed_bytes = 0;
        }
    }

    /// What can be seen of `text`, if it passes [`PrivacyFilter::check_strictly`].
    fn check<'t>(&mut self, text: &'t str) -> Result<Cow<'t, str>, Violation> {
        let visible = printable(text);
        if !visible.is_empty() && !self.passed.contains(&*visible) {
            self.privacy.first_breach(&visible, Examples::Refused)?;
            self.passed.insert(visible.to_string());
            self.passed_bytes += visible.len();
        }
        Ok(visible)
    }
}

/// `text` with a dot in place of the project's folder, which `root` finds.
fn relative_to<'a>(root: Option<&Finder>, text: &'a str) -> Cow<'a, str> {
    match root {
        Some(root) => with_folder_as(text, root, "."),
        None => text.into(),
    }
}

/// The words of a head that came from the trace.
fn names(meta: &RecordMeta) -> String {
    let mut names = String::with_capacity(128);
    let items = meta.items.iter().map(|item| item.name.as_str());
    for name in items.chain(meta.model.as_deref()) {
        names += name;
        names.push('\n');
    }
    names + &meta.agent
}
