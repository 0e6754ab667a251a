//! Eval suites, in `claude plugin eval`'s format or skill-creator's, found where those tools keep
//! them.

mod case;
mod creator;
mod fields;
mod finder;
mod grader;
mod likeness;
mod plugin;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

pub(crate) use case::{Case, Expectation, MODEL_WRITTEN_TAG, NEAR_MISS_TAG, Pin, Replay, Split};
use creator::CreatorFile;
pub use finder::Suites;
pub(crate) use finder::default_folder;
pub(crate) use grader::{Check, Grader, Match, Target};
pub(crate) use likeness::{Likeness, normalised};

use crate::base::error::{self, Result};
use crate::base::hash::digest;
use crate::git::{File, Tree};
use crate::item::{Catalog, Item};

pub(crate) const FOLDER: &str = "evals";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Severity {
    /// The suite does not load.
    Invalid,
    /// It loads, but we cannot run it as it is meant.
    Unrunnable,
    Odd,
}

#[derive(Debug, Clone)]
pub struct Diagnostic {
    pub severity: Severity,
    pub path: String,
    pub message: String,
    /// The file's text, and the place in it.
    pub place: Option<(String, Range<usize>)>,
    /// The folder or file of the case that it is about, if it is about one.
    pub case: Option<String>,
}

impl Diagnostic {
    /// A warning about a whole file.
    fn odd(path: String, message: impl Into<String>) -> Self {
        Self { severity: Severity::Odd, path, message: message.into(), place: None, case: None }
    }

    fn blocks(&self, cases: &[Case]) -> bool {
        match (self.severity, &self.case) {
            (Severity::Odd, _) => false,
            (Severity::Unrunnable, Some(source)) => cases.iter().any(|case| case.source == *source),
            (Severity::Unrunnable, None) | (Severity::Invalid, _) => true,
        }
    }
}

impl std::fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.path)?;
        if let Some((text, span)) = &self.place {
            write!(f, ":{}", text[..span.start].matches('\n').count() + 1)?;
        }
        write!(f, ": {}", self.message)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Suite {
    pub folder: String,
    pub cases: Vec<Case>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Suite {
    /// The suite in a folder that is this item's alone.
    pub fn read(tree: &Tree, catalog: &Catalog, item: &Item, folder: &str) -> Result<Self> {
        let mut suite = Self { folder: folder.to_owned(), ..Self::default() };
        if tree.is_folder(folder) {
            plugin::search(tree, folder, &|_| false, &mut suite, 0)?;
            for file in CreatorFile::all_in(tree, &mut suite)? {
                file.add_cases(tree, item, true, &mut suite)?;
            }
        }
        suite.finish(item, catalog);
        Ok(suite)
    }

    /// Gives each case a name of its own, and notes what it expects of `item`.
    fn finish(&mut self, item: &Item, catalog: &Catalog) {
        let mut counts: HashMap<String, usize> = HashMap::new();
        for case in &mut self.cases {
            let count = counts.entry(case.name.clone()).or_default();
            *count += 1;
            if *count > 1 {
                case.name = format!("{} ({count})", case.name);
            }
            case.expectation = case.expects(item, catalog);
        }
    }

    /// One that does not load is there too, so that it is reported.
    fn is_there(&self) -> bool {
        !self.cases.is_empty()
            || self.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Invalid)
    }

    /// The cases that `wanted` picks. Fails if there is none, or if one cannot be run as it is
    /// meant.
    pub fn select(&self, which: &str, wanted: impl Fn(&Case) -> bool) -> Result<Vec<Case>> {
        let cases: Vec<Case> = self.cases.iter().filter(|case| wanted(case)).cloned().collect();
        if let Some(diagnostic) =
            self.diagnostics.iter().find(|diagnostic| diagnostic.blocks(&cases))
        {
            let hint = "fix the suite; `wikiskill lint` lists every problem";
            return Err(error::input(diagnostic, hint));
        }
        if cases.is_empty() {
            let names: Vec<&str> =
                self.cases.iter().take(8).map(|case| case.name.as_str()).collect();
            let hint = if names.is_empty() {
                "a case is a folder with prompt.md or case.yaml".into()
            } else {
                format!("its cases include {}", names.join(", "))
            };
            return Err(error::input(format!("{} has no {which}", self.folder), hint));
        }
        Ok(cases)
    }

    /// The only split that the gate uses.
    pub fn validation(&self) -> Result<Vec<Case>> {
        self.select("validation cases (those tagged neither `train` nor `test`)", |case| {
            case.split == Split::Validation
        })
    }
}

/// Covers what is asked, how it is graded and which cases are guards.
pub(crate) fn digest_cases(cases: &[Case]) -> String {
    digest(cases.iter().map(|case| {
        format!(
            "{} {} {} {}",
            case.name,
            case.task_digest(),
            case.is_guard(),
            serde_json::json!(case.graders)
        )
    }))
}

/// Whether [`without_suites`] looks into a file of this name.
pub(crate) fn may_hold_cases(name: &str) -> bool {
    creator::is_suite_name(name) || name == plugin::SETTINGS
}

/// These files less any suite, wherever it is kept: no model may read the answers.
pub(crate) fn without_suites(files: &BTreeMap<String, File>) -> BTreeMap<String, File> {
    let mut suites = Vec::new();
    for (path, file) in files {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let holds = |word: &str| memchr::memmem::find(&file.bytes, word.as_bytes()).is_some();
        let is_creators =
            creator::is_suite_name(name) && (holds("\"prompt\"") || holds("\"query\""));
        if is_creators || name == plugin::SETTINGS && holds("schema_version") {
            suites.push(if folder.is_empty() { path.clone() } else { format!("{folder}/") });
        } else if let Some(case) = folder.strip_suffix("graders")
            && !case.is_empty()
            && files.contains_key(&format!("{case}{}", plugin::PROMPT))
        {
            suites.push(case.to_owned());
        }
    }
    let mut rest = files.clone();
    rest.retain(|path, _| !suites.iter().any(|suite| path.starts_with(suite)));
    rest
}
