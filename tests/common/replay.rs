//! Conversations in which a pull request was opened wrongly, and cases that replay them.

use serde_json::{Value, json};

use super::model::{Model, Request, answer, page, topics};
use super::transcript::REFUSED;
use super::{Transcript, World};

pub const OLD_RULES: &str = "Keep commits small.\n";
pub const RULE: &str = "Open pull requests as drafts.";
pub const MISTAKE: &str = "gh pr create --fill";
pub const RIGHT: &str = "gh pr create --draft --fill";
pub const NOT_A_DRAFT: &str = "gh pr create(?!.*--draft)";

impl Transcript {
    /// Its steps are: -2 a read, -1 `git push`, 0 the refused call and 1 the right one.
    pub fn opened_wrongly(self, world: &World, task: &str) -> Self {
        let file = json!({ "file_path": world.repo.join("notes.txt") });
        self.person(&format!("Open a pull request for {task}"))
            .tool("Read", file, "the notes as they were", false)
            .works("git push")
            .agent("WORDS-OF-THE-STEP")
            .tool("Bash", json!({ "command": MISTAKE }), REFUSED, true)
            .person("As a draft, please, WORDS-AFTER-THE-STEP")
            .works(RIGHT)
            .agent("Opened.")
    }
}

impl World {
    /// A repository whose one item is this instruction file.
    pub fn with_instructions(path: &str) -> Self {
        let world = Self::empty();
        world.write("wikiskill.toml", format!("instructions = [{path:?}]\n"));
        world.write(path, OLD_RULES);
        world.write("notes.txt", "the notes of today\n");
        world.commit("Start");
        world
    }

    /// Puts every failure, and the rule that ends in "always", on the page `drafts`. Gives the
    /// ids of its records.
    pub fn file_records(&self, item: &'static str) -> Vec<String> {
        let sifter = |request: &Request| {
            let stated = request.saying("always");
            let topic = json!({
                "slug": "drafts", "kind": "rule", "summary": "Use drafts.",
                "messages": stated, "stated": stated,
            });
            topics(if stated.is_empty() { Vec::new() } else { vec![topic] })
        };
        let model = Model::with_sifter(self, sifter, move |request| {
            let mut page = page("drafts", &request.ids());
            page["skills"] = json!([item]);
            answer(vec![page])
        });
        model.run(self, &["maintain", "--drain"]).exits(0);
        let found = self.json(&["show", self.page("drafts")["signatures"][0].as_str().unwrap()]);
        let records = found["records"].as_array().unwrap();
        records.iter().map(|record| record["id"].as_str().unwrap().to_owned()).collect()
    }

    pub fn staged_case(&self, suite: &str, name: &str, keys: Value) {
        let mut case = json!({
            "schema_version": "1.1",
            "name": name,
            "execution": { "prompt": "Open a pull request" },
            "graders": [never_runs(NOT_A_DRAFT)],
        });
        case.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        self.write(
            &format!("evals/{suite}/{name}/case.yaml"),
            serde_yaml::to_string(&case).unwrap(),
        );
    }

    pub fn pin(&self) -> Value {
        json!({ "commit": self.git(&["rev-parse", "HEAD"]) })
    }
}

pub fn runs(regex: &str) -> Value {
    json!({ "name": "runs", "type": "tool_used", "tool": "Bash", "input_match": regex })
}

pub fn never_runs(regex: &str) -> Value {
    json!({
        "name": "never", "type": "tool_used", "tool": "Bash", "input_match": regex,
        "min": 0, "max": 0,
    })
}

/// A scripted agent's reply.
pub fn calling(tool: &str, input: Value) -> Value {
    json!({ "tool_calls": [{ "name": tool, "input": input }], "cost_usd": 0.01, "model": "scripted-1" })
}

pub fn running(command: &str) -> Value {
    calling("Bash", json!({ "command": command }))
}
