//! What may reach a model, and what may be written down.
//!
//! The boundary fails closed: text with a credential or a tenant literal is refused whole,
//! never redacted and passed on.

mod fence;
mod output;
mod secrets;
mod tenants;

use std::fmt;
use std::ops::Range;

pub use fence::{attribute, fence, unfence};
pub use output::{Foreign, OutputCheck, Quote};
use secrets::Secrets;
use tenants::Tenants;

use crate::config::Profile;
use crate::error::Result;
use crate::hash::Hash;
use crate::record::{Draft, Head, Record};
use crate::text::{clip, headline, printable};

/// Why text may not cross.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Breach {
    Credential { rule: String },
    Tenant,
}

impl Breach {
    /// The kind alone, as the store and `--json` name it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Credential { .. } => "credential",
            Self::Tenant => "tenant",
        }
    }
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Credential { rule } => write!(f, "a credential ({rule})"),
            Self::Tenant => f.write_str("a tenant literal"),
        }
    }
}

/// A record that passed the boundary under the current profile. Only [`Boundary`] makes one.
///
/// ```compile_fail
/// fn forge(record: wikiskill::record::Record) -> wikiskill::boundary::Scrubbed {
///     wikiskill::boundary::Scrubbed(record)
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

pub struct Boundary {
    secrets: Secrets,
    tenants: Tenants,
    fingerprint: Hash,
}

impl Boundary {
    pub fn new(profile: Option<&Profile>) -> Result<Self> {
        let none = Profile::default();
        let profile = profile.unwrap_or(&none);
        let secrets = Secrets::new(&profile.secret_rules)?;
        let lists = format!("{:?}", (&profile.tenants, &profile.clients, &profile.skip));
        Ok(Self { fingerprint: secrets.fingerprint().with(&lists), secrets, tenants: Tenants::new(&profile.tenants)? })
    }

    /// Changes whenever a verdict could, so that stored records are checked again.
    pub fn fingerprint(&self) -> Hash {
        self.fingerprint
    }

    pub fn names_tenant(&self, text: &str) -> bool {
        self.tenants.find(text).next().is_some()
    }

    /// Every breach in `text` as it is written, with its place.
    pub fn findings(&self, text: &str) -> Vec<(Range<usize>, Breach)> {
        let credentials =
            self.secrets.find(text).map(|(span, rule)| (span, Breach::Credential { rule: rule.to_owned() }));
        credentials.chain(self.tenants.find(text).map(|span| (span, Breach::Tenant))).collect()
    }

    /// Checks `text` as written, and as it reads once invisible marks and escapes are undone.
    pub fn check(&self, text: &str) -> Result<(), Breach> {
        let visible = printable(text);
        for reading in [Some(&*visible), unescaped(&visible).as_deref()].into_iter().flatten() {
            if let Some((_, rule)) = self.secrets.find(reading).next() {
                return Err(Breach::Credential { rule: rule.to_owned() });
            }
            if self.names_tenant(reading) {
                return Err(Breach::Tenant);
            }
        }
        Ok(())
    }

    /// `text` for a terminal or a log: whatever may not cross is starred out.
    pub fn mask(&self, text: &str) -> String {
        let mut masked = printable(text).into_owned();
        for (span, _) in self.findings(&masked) {
            let span = masked.floor_char_boundary(span.start)..masked.ceil_char_boundary(span.end);
            let stars: String =
                masked[span.clone()].bytes().map(|byte| if byte == b'\n' { '\n' } else { '*' }).collect();
            masked.replace_range(span, &stars);
        }
        let hide = |line: &str| if self.check(line).is_ok() { line.to_owned() } else { "*".repeat(line.len()) };
        masked.split('\n').map(hide).collect::<Vec<_>>().join("\n")
    }

    /// Checks every part whole, and only then clips it. Paths below `project` become relative.
    pub fn scrub(&self, draft: &Draft, project: Option<&str>) -> Result<Scrubbed, Breach> {
        let relative = |text| relative_to(project, text);
        let mut text = String::new();
        for part in &draft.parts {
            let whole = relative(part.text);
            self.check(&whole)?;
            // Indented, so that no line of a trace can pass for another speaker's.
            let lines = printable(&whole);
            let lines = clip(lines.trim(), part.keep);
            text += &headline(part.speaker, 80);
            for (index, line) in lines.lines().map(str::trim_end).filter(|line| !line.is_empty()).enumerate() {
                text += if index == 0 { ": " } else { "\n    " };
                text += line;
            }
            text.push('\n');
        }
        let label = relative(draft.label);
        let speakers: Vec<&str> = draft.parts.iter().map(|part| part.speaker).collect();
        self.check(&format!("{label}\n{}\n{}", speakers.join("\n"), names(&draft.head)))?;
        Ok(Scrubbed(Record { head: draft.head.clone(), label: headline(&label, 120), text }))
    }

    /// Clears a stored record again, under today's rules.
    pub fn clear(&self, record: Record) -> Result<Scrubbed, Breach> {
        self.check(&format!("{}\n{}\n{}", record.label, record.text, names(&record.head)))?;
        Ok(Scrubbed(record))
    }
}

fn relative_to<'a>(project: Option<&str>, text: &'a str) -> std::borrow::Cow<'a, str> {
    match project.filter(|root| root.len() > 1 && text.contains(root)) {
        Some(root) => {
            let mut pieces = text.split(root);
            let start = pieces.next().unwrap_or_default().to_owned();
            let longer_name = |rest: &str| rest.starts_with(|c: char| c.is_alphanumeric() || c == '-' || c == '_');
            pieces.fold(start, |text, rest| text + if longer_name(rest) { root } else { "." } + rest).into()
        }
        None => text.into(),
    }
}

/// The words of a head that came from the trace.
fn names(head: &Head) -> String {
    let items = head.items.iter().map(|item| item.name.as_str());
    items.chain(head.model.as_deref()).chain([&*head.agent]).collect::<Vec<_>>().join("\n")
}

/// Text with one level or more of JSON and URL escapes undone, if it has any.
fn unescaped(text: &str) -> Option<String> {
    memchr::memchr2(b'\\', b'%', text.as_bytes())?;
    let escape = crate::regex!(r#"\\+(?:u([0-9a-fA-F]{4})|([nrt"/]))|%([2-7][0-9A-Fa-f])"#);
    let undone = escape.replace_all(text, |found: &regex::Captures| match found.get(2).map(|letter| letter.as_str()) {
        Some("n" | "r" | "t") => "\n".to_owned(),
        Some(literal) => literal.to_owned(),
        None => {
            let code = found.get(1).or(found.get(3)).and_then(|hex| u32::from_str_radix(hex.as_str(), 16).ok());
            code.and_then(char::from_u32).unwrap_or(' ').to_string()
        }
    });
    matches!(undone, std::borrow::Cow::Owned(_)).then(|| undone.into_owned())
}
