//! Finds credentials. A rule is compiled only once one of its keywords has been seen.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::keywords::Keywords;
use super::value::{Shape, entropy};
use crate::base::error::{self, Result};
use crate::base::hash::Hash;
use crate::base::text::line_around;

const BUILT_IN: [&str; 2] = [include_str!("providers.toml"), include_str!("secrets.toml")];
/// How far back `not_after` looks.
const LEAD_BYTES: usize = 24;

#[derive(Deserialize)]
struct RuleFile {
    /// Pieces of regex that the rules share.
    #[serde(default)]
    parts: BTreeMap<String, String>,
    rules: Vec<Rule>,
}

/// The part of gitleaks' rule format that we honour, and a few fields of our own.
#[derive(Debug, Deserialize)]
struct Rule {
    id: String,
    /// The first group that matches is the secret.
    #[serde(default)]
    regex: String,
    #[serde(default)]
    keywords: Vec<String>,
    /// The least Shannon entropy of a secret, in bits per character.
    #[serde(default)]
    entropy: f64,
    #[serde(default)]
    value: Shape,
    /// Excuses a match that it is found in.
    unless: Option<String>,
    /// Excuses a match if it is found in the text just before.
    not_after: Option<String>,
    /// The secret and its keyword may be on different lines. A profile's rules always may.
    #[serde(default)]
    multiline: bool,
    #[serde(skip)]
    compiled: OnceLock<Patterns>,
}

#[derive(Debug)]
struct Patterns {
    regex: Regex,
    unless: Option<Regex>,
    not_after: Option<Regex>,
}

/// A credential in a text.
pub(crate) struct Secret<'a> {
    pub span: Range<usize>,
    pub rule: &'a str,
    /// It reads as a writer's illustration. See [`Shape::is_illustration`].
    pub is_illustration: bool,
}

pub(crate) struct Secrets {
    extra: Vec<Rule>,
    table: OnceLock<Table>,
}

struct Table {
    built_in: Vec<Rule>,
    /// Each is owned by the index of its rule: the built-in ones, then the profile's.
    keywords: Keywords,
}

impl Secrets {
    pub(crate) fn new(rule_files: &[PathBuf]) -> Result<Self> {
        let mut extra = Vec::new();
        for path in rule_files {
            extra.extend(read_rules(path)?);
        }
        Ok(Self { extra, table: OnceLock::new() })
    }

    pub(crate) fn fingerprint(&self) -> Hash {
        let mut hash = Hash::of(BUILT_IN);
        for rule in &self.extra {
            hash = hash.with(&format!("{:?}", (&rule.regex, &rule.keywords, rule.entropy)));
        }
        hash
    }

    pub(crate) fn find(&self, text: &str) -> Vec<Secret<'_>> {
        let table = self.table.get_or_init(|| Table::new(&self.extra));
        // Most rules look at one line, so only the lines with a keyword need a regex.
        let mut hints: Vec<(usize, Range<usize>)> = Vec::new();
        let mut line = 0..0;
        table.keywords.find(text.as_bytes(), |start, index| {
            if start >= line.end {
                line = line_around(text, start);
            }
            let span = if self.rule(table, index).multiline { 0..text.len() } else { line.clone() };
            let hint = (index, span);
            if hints.last() != Some(&hint) {
                hints.push(hint);
            }
        });
        hints.sort_unstable_by_key(|(index, span)| (*index, span.start));
        hints.dedup();
        let mut found = Vec::new();
        for (index, span) in hints {
            self.rule(table, index).find(text, span, &mut found);
        }
        for rule in self.extra.iter().filter(|rule| rule.keywords.is_empty()) {
            rule.find(text, 0..text.len(), &mut found);
        }
        found
    }

    fn rule<'a>(&'a self, table: &'a Table, index: usize) -> &'a Rule {
        match table.built_in.get(index) {
            Some(rule) => rule,
            None => &self.extra[index - table.built_in.len()],
        }
    }
}

/// The rules of one of the profile's files.
fn read_rules(path: &Path) -> Result<Vec<Rule>> {
    let Some(file) = crate::base::config::read_toml::<RuleFile>(path)? else {
        return Err(bad_rule_file(path, "no such file"));
    };
    let mut rules = file.rules;
    rules.retain(|rule| !rule.regex.is_empty());
    for rule in &mut rules {
        // An empty keyword is in every text.
        if rule.keywords.contains(&String::new()) {
            rule.keywords.clear();
        }
        rule.multiline = true;
        match rule.compile() {
            Ok(patterns) => rule.compiled = patterns.into(),
            Err(cause) => return Err(bad_rule_file(path, &format!("rule `{}`: {cause}", rule.id))),
        }
    }
    Ok(rules)
}

fn bad_rule_file(path: &Path, why: &str) -> anyhow::Error {
    error::input(
        format!("{}: {why}", path.display()),
        "fix the file, or take it out of `secret_rules` in the profile",
    )
}

impl Table {
    fn new(extra: &[Rule]) -> Self {
        let mut built_in = Vec::new();
        for text in BUILT_IN {
            let file: RuleFile = toml::from_str(text).expect("the built-in rules are valid");
            for mut rule in file.rules {
                rule.regex = with_parts(&rule.regex, &file.parts);
                built_in.push(rule);
            }
        }
        let mut owned = Vec::new();
        for (index, rule) in built_in.iter().chain(extra).enumerate() {
            owned.extend(rule.keywords.iter().map(|keyword| (index, keyword.as_str())));
        }
        let keywords = Keywords::new(owned.into_iter());
        Self { built_in, keywords }
    }
}

/// `pattern` with each `<<name>>` written out.
fn with_parts(pattern: &str, parts: &BTreeMap<String, String>) -> String {
    let mut pattern = pattern.to_owned();
    for (name, part) in parts {
        let slot = format!("<<{name}>>");
        if pattern.contains(&slot) {
            pattern = pattern.replace(&slot, &with_parts(part, parts));
        }
    }
    pattern
}

fn compile(pattern: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(pattern).unicode(false).size_limit(1 << 27).build()
}

impl Rule {
    fn compile(&self) -> Result<Patterns, regex::Error> {
        Ok(Patterns {
            regex: compile(&self.regex)?,
            unless: self.unless.as_deref().map(compile).transpose()?,
            not_after: self.not_after.as_deref().map(compile).transpose()?,
        })
    }

    fn find<'a>(&'a self, text: &str, span: Range<usize>, found: &mut Vec<Secret<'a>>) {
        let patterns =
            self.compiled.get_or_init(|| self.compile().expect("the built-in rules are valid"));
        let bytes = &text.as_bytes()[span.clone()];
        // Testing is much faster than capturing, and most lines with a keyword hold no secret.
        if !patterns.regex.is_match(bytes) {
            return;
        }
        for groups in patterns.regex.captures_iter(bytes) {
            let whole = groups.get_match();
            let secret = groups.iter().skip(1).flatten().next().unwrap_or(whole);
            let value = String::from_utf8_lossy(secret.as_bytes());
            let lead = &bytes[whole.start().saturating_sub(LEAD_BYTES)..whole.start()];
            let is_excused = is_found(patterns.unless.as_ref(), whole.as_bytes())
                || is_found(patterns.not_after.as_ref(), lead);
            if !is_excused && self.value.fits(&value) && entropy(&value) >= self.entropy {
                found.push(Secret {
                    span: span.start + secret.start()..span.start + secret.end(),
                    rule: &self.id,
                    is_illustration: self.value.is_illustration(&value, &bytes[secret.end()..]),
                });
            }
        }
    }
}

fn is_found(pattern: Option<&Regex>, bytes: &[u8]) -> bool {
    pattern.is_some_and(|pattern| pattern.is_match(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random(alphabet: &str, length: usize) -> String {
        let mut random = fastrand::Rng::with_seed(length as u64);
        (0..length).map(|_| alphabet.as_bytes()[random.usize(..alphabet.len())] as char).collect()
    }

    /// Assembled at run time, so that no scanner flags the examples.
    fn made_up(kind: &str, length: usize) -> String {
        match kind {
            "mixed" => random("abcdefghkmnpqrstuvwyzABCDEFGHKMNPQRSTUVWYZ01234567890123", length),
            "upper" => random("ABCDEFGHJKLMNPQ234567", length),
            "lower" => random("abcdefghjkmnpq0123456789", length),
            "hex" => random("0123456789abcdef", length),
            "digits" => random("0123456789", length),
            "uuid" => [8, 4, 4, 4, 12].map(|length| made_up("hex", length)).join("-"),
            "word" => "marigold".into(),
            "words" => ["marigold"; 12].join(" "),
            "password" => "Marigold482".into(),
            _ => panic!("no such kind of value: {kind}"),
        }
    }

    /// Each example with the id of its rule.
    fn examples() -> Vec<(&'static str, String)> {
        let slot = crate::regex!(r"\{([a-z]+):?([0-9]*)\}");
        let mut examples = Vec::new();
        for line in include_str!("secret-examples.txt").lines() {
            let (id, template) = line.split_once(' ').unwrap();
            if id != "#" {
                let text = slot.replace_all(template, |slot: &regex::Captures| {
                    made_up(&slot[1], slot[2].parse().unwrap_or(0))
                });
                examples.push((id, text.replace("\\n", "\n")));
            }
        }
        examples
    }

    #[test]
    fn every_example_is_found_by_its_rule() {
        let secrets = Secrets::new(&[]).unwrap();
        let mut missed = examples();
        missed.retain(|(id, text)| !secrets.find(text).iter().any(|secret| secret.rule == *id));
        assert!(missed.is_empty(), "{missed:#?}");
    }

    #[test]
    fn every_keyword_of_every_rule_has_an_example() {
        let examples = examples();
        for rule in Table::new(&[]).built_in {
            assert!(!rule.keywords.is_empty(), "{}", rule.id);
            for keyword in &rule.keywords {
                let has_example = examples
                    .iter()
                    .any(|(id, text)| *id == rule.id && text.to_lowercase().contains(keyword));
                assert!(has_example, "{}: {keyword}", rule.id);
            }
        }
    }

    #[test]
    fn ordinary_text_is_not_a_credential() {
        let secrets = Secrets::new(&[]).unwrap();
        let mut refused = vec![
            "api_key = os.environ.get('ANTHROPIC_API_KEY')",
            "token: ${{ secrets.GITHUB_TOKEN }}",
            "const token = await fetchAccessTokenForUser2(id)",
            "password: process.env.DB_PASSWORD",
            "secret_name = prod/payments/signing-key",
            "API_KEY=your-api-key-goes-here-123",
            "postgres://user:password@localhost/db and https://x:$TOKEN@host/",
            "commit 3f786850e387550fdab836ed7e6dc881de23001b",
            "key: 550e8400-e29b-41d4-a716-446655440000",
            "cache_key = 3f786850e387550fdab836ed7e6dc881",
            "task-runner-with-a-very-long-descriptive-name and sk-learn-pipeline-for-text",
            "Authorization: Bearer <token>",
            "max_tokens: 1000000000000000",
            "--- PASS: TestLogin2 (0.00s)",
            "PWD=/srv/app2",
            "az acl show --token repoV2/{project}",
            "input=../etc/passwd id=20260127a",
            "password: z.string().min(8),",
            "password: String!",
            "  password: string",
            "password = new_password",
            "fields = ['password', 'email']",
            "\"password\": \"Password is required\"",
            "docker login -u me -p $REGISTRY_PASSWORD",
            "docker login --password-stdin registry.host",
            "docker run --name mysql -p3306:3306 mysql",
            "mysql -u root -p main",
            "the password is stored in the keychain",
            "fatal: could not read Password for 'https://github.com': terminal prompts disabled",
        ];
        refused.retain(|text| !secrets.find(text).is_empty());
        assert!(refused.is_empty(), "{refused:#?}");
    }
}
