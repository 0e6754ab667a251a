//! A suite whose scores a test can set: a case passes when the installed skill says that it knows it.

use serde_json::{Value, json};

use super::model::Request;
use super::{CHANGELOG, World};

pub const SKILL: &str = "skills/changelog/SKILL.md";
pub const SAYS_RIGHT: &str = "---\ntype: regex\npattern: right\n---\n";

impl World {
    pub fn case(&self, item: &str, name: &str, frontmatter: &str, grader: &str) {
        self.write(
            &format!("evals/{item}/{name}/prompt.md"),
            format!("---\n{frontmatter}\n---\nPlease see to the small matter of {name}\n"),
        );
        self.write(&format!("evals/{item}/{name}/graders/check.md"), grader);
    }

    /// The `changelog` skill with a committed suite of these cases, of which it knows some.
    pub fn with_suite(cases: &str, known: &str) -> Self {
        let world = Self::new();
        cases.split(' ').for_each(|name| world.case("changelog", name, "", SAYS_RIGHT));
        world.teach(known);
        world.commit("Add a suite");
        world
    }

    pub fn teach(&self, known: &str) {
        self.write(SKILL, format!("{CHANGELOG}Knows: {known}\n"));
    }
}

pub fn case_of(request: &Request) -> &str {
    request.prompt.rsplit(' ').next().unwrap()
}

/// A scripted agent for such a suite.
pub fn obedient(request: &Request) -> Value {
    let knows = |(_, text): &&(String, String)| {
        text.lines()
            .filter_map(|line| line.strip_prefix("Knows:"))
            .flat_map(str::split_whitespace)
            .any(|known| known == case_of(request))
    };
    let text = if request.items.iter().any(|item| knows(&item)) { "right" } else { "wrong" };
    let triggered: Vec<&String> = request.items.iter().map(|(name, _)| name).collect();
    json!({ "text": text, "triggered": triggered, "cost_usd": 0.01, "model": request.model.as_deref().unwrap_or("scripted-1") })
}
