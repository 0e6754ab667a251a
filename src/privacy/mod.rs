//! What may reach a model, and what may be written down.
//!
//! The privacy filter fails closed: text with a credential or a tenant literal is refused whole,
//! never redacted and passed on.

mod fence;
mod hidden;
mod keywords;
mod output;
mod personal;
mod quotation;
mod scrub;
mod secrets;
mod tenants;
mod value;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

pub(crate) use fence::{attribute, element};
pub use fence::{fence, unfence};
use foldhash::{HashSet, HashSetExt};
pub(crate) use hidden::added_hidden_text;
pub(crate) use output::{Foreign, OutputCheck, Surroundings};
pub(crate) use quotation::plain_words;
pub use scrub::Scrubbed;
pub(crate) use scrub::Scrubber;
use secrets::Secrets;
use tenants::Tenants;

use crate::base::config::Profile;
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::base::text::{line_around, printable, replace_matches};

/// Raise this when a rule that is code changes what is refused. Stored records are then checked
/// again. The rules in the TOML files are hashed, and need no such step.
const RULES_VERSION: &str = "3";

/// On a line of an item or a case, each of these says that a key there is an example.
const MARKERS: [&str; 3] = ["wikiskill:allow", "gitleaks:allow", "pragma: allowlist secret"];

/// Why text may not cross.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Violation {
    Credential { rule: String },
    Tenant,
}

impl Violation {
    /// The kind alone, as the store and `--json` name it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Credential { .. } => "credential",
            Self::Tenant => "tenant",
        }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Credential { rule } => write!(f, "a credential ({rule})"),
            Self::Tenant => f.write_str("a tenant literal"),
        }
    }
}

pub struct PrivacyFilter {
    secrets: Secrets,
    tenants: Tenants,
    fingerprint: Hash,
}

impl PrivacyFilter {
    pub fn new(profile: Option<&Profile>) -> Result<Self> {
        let none = Profile::default();
        let profile = profile.unwrap_or(&none);
        let secrets = Secrets::new(&profile.secret_rules)?;
        let mut fingerprint = secrets.fingerprint().with(RULES_VERSION);
        for tenant in &profile.tenants {
            fingerprint = fingerprint.with(tenant);
        }
        Ok(Self { fingerprint, secrets, tenants: Tenants::new(&profile.tenants)? })
    }

    /// Changes with the secret rules and the tenants, so that stored records are checked again.
    pub fn fingerprint(&self) -> Hash {
        self.fingerprint
    }

    pub fn names_tenant(&self, text: &str) -> bool {
        !self.tenants.find(text).is_empty()
    }

    /// Every breach in `text` as it is written, with its place. No marker excuses one.
    pub fn findings(&self, text: &str) -> Vec<(Range<usize>, Violation)> {
        self.locate(text, Examples::Refused)
    }

    /// [`Self::findings`] for an item or a case, which may hold example keys.
    pub fn findings_beyond_examples(&self, text: &str) -> Vec<(Range<usize>, Violation)> {
        self.locate(text, Examples::Allowed)
    }

    /// Checks what a person keeps in the repository, such as an item or a case, or a prompt made
    /// of such text. A key that is marked as an example passes. A tenant literal never does.
    pub fn check(&self, text: &str) -> Result<(), Violation> {
        // In a prompt, `$name` is fenced, and would no longer look like a variable.
        self.first_breach(&printable(&unfence(text)), Examples::Allowed)
    }

    /// Checks a trace or a model's answer, where anyone could have written a marker.
    pub fn check_strictly(&self, text: &str) -> Result<(), Violation> {
        self.first_breach(&printable(text), Examples::Refused)
    }

    /// Reads text that is [`printable`] as written, and again with its escapes undone.
    fn first_breach(&self, visible: &str, examples: Examples) -> Result<(), Violation> {
        if let Some((_, violation)) = self.locate(visible, examples).into_iter().next() {
            return Err(violation);
        }
        let Some(mut plain) = unescaped(visible) else { return Ok(()) };
        if self.names_tenant(&plain) {
            return Err(Violation::Tenant);
        }
        if examples == Examples::Allowed && is_marked(visible) {
            // Undoing a `\n` could part a key from its marker.
            let unmarked: Vec<&str> = visible.lines().filter(|line| !is_marked(line)).collect();
            plain = unescaped(&unmarked.join("\n")).unwrap_or_default();
        }
        for secret in self.secrets.find(&plain) {
            if examples == Examples::Refused || !secret.is_illustration {
                return Err(Violation::Credential { rule: secret.rule.to_owned() });
            }
        }
        Ok(())
    }

    fn locate(&self, text: &str, examples: Examples) -> Vec<(Range<usize>, Violation)> {
        let mut found: Vec<(Range<usize>, Violation)> = Vec::new();
        let mut spans = HashSet::new();
        for secret in self.secrets.find(text) {
            let is_example = examples == Examples::Allowed
                && (secret.is_illustration
                    || is_marked(&text[line_around(text, secret.span.start)]));
            // Several rules may find one secret.
            if !is_example && spans.insert(secret.span.clone()) {
                found.push((secret.span, Violation::Credential { rule: secret.rule.to_owned() }));
            }
        }
        for span in self.tenants.find(text) {
            found.push((span, Violation::Tenant));
        }
        found
    }

    /// `text` for a terminal or a log: whatever may not cross is starred out.
    pub fn mask(&self, text: &str) -> String {
        let mut masked = printable(text).into_owned();
        for (span, _) in self.findings(&masked) {
            star_out(&mut masked, span);
        }
        // A disguised secret has no place in the text, so its whole line goes.
        let mut lines = Vec::new();
        for line in masked.split('\n') {
            match self.check_strictly(line) {
                Ok(()) => lines.push(line.to_owned()),
                Err(_) => lines.push("*".repeat(line.len())),
            }
        }
        masked = lines.join("\n");
        // If it spans several lines, they all go.
        if self.check_strictly(&masked).is_err() {
            let everything = 0..masked.len();
            star_out(&mut masked, everything);
        }
        masked
    }

    /// [`Self::mask`] for a file that gets shared: personal details are starred out too.
    pub fn mask_for_sharing(&self, text: &str) -> String {
        let mut masked = self.mask(text);
        for detail in personal::details(&masked) {
            star_out(&mut masked, detail.span);
        }
        masked
    }
}

/// Whether a key that is marked as an example may pass.
#[derive(Clone, Copy, PartialEq)]
enum Examples {
    Allowed,
    Refused,
}

/// Whether a line says that what it holds is there on purpose.
pub(crate) fn is_marked(line: &str) -> bool {
    MARKERS.iter().any(|marker| line.contains(marker))
}

/// Keeps the length and the line breaks, so that other spans stay true.
fn star_out(text: &mut String, span: Range<usize>) {
    let span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
    let stars: String =
        text[span.clone()].bytes().map(|byte| if byte == b'\n' { '\n' } else { '*' }).collect();
    text.replace_range(span, &stars);
}

/// Text with one level or more of JSON and URL escapes undone, if it has any.
fn unescaped(text: &str) -> Option<String> {
    memchr::memchr2(b'\\', b'%', text.as_bytes())?;
    let escape = crate::regex!(r#"\\+(?:u[0-9a-fA-F]{4}|[nrt"/])|%[2-7][0-9A-Fa-f]"#);
    let Cow::Owned(undone) = replace_matches(escape, text, meaning_of) else { return None };
    Some(printable(&undone).into_owned())
}

fn meaning_of(escape: &str) -> String {
    match escape.trim_start_matches('\\') {
        "n" | "r" | "t" => "\n".into(),
        plain @ ("\"" | "/") => plain.into(),
        code => {
            let number = u32::from_str_radix(&code[1..], 16).ok();
            number.and_then(char::from_u32).unwrap_or(' ').into()
        }
    }
}
