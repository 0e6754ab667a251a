//! The manual's commands and examples do what it says.

use serde_json::json;

use crate::common::model::{Model, answer, page};
use crate::common::replay::running;
use crate::common::suite::{appending, obedient};
use crate::common::{Run, World, fixture, write};

/// The first fenced block after a heading.
fn block(file: &str, heading: &str, language: &str) -> String {
    let text = std::fs::read_to_string(fixture("..").join(file)).unwrap();
    let section = text.split_once(heading).unwrap().1;
    section
        .split_once(&format!("```{language}\n"))
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0
        .to_owned()
}

#[test]
fn the_readmes_five_commands_lead_from_history_to_a_diff() {
    let (mut world, _) = crate::setup::with_history();
    let prompts = [
        "Describe last week's removals for a bug",
        "Customers need upgrade notes: mind the bug",
        "List what we renamed, bug",
        "Version four is out, announce bug",
    ];
    let case = |prompt: &str| json!({ "name": prompt[..8], "kind": "reproduces", "page": "a-lesson", "prompt": prompt, "checks": [{ "type": "says", "value": "right" }] });
    let cases = prompts.map(case);
    let model = Model::new(&world, move |request| match request.role.as_str() {
        "maintainer" => answer(vec![page("a-lesson", &request.ids())]),
        "drafter" => json!({ "output": { "cases": cases } }),
        "proposer" => appending(request, "Knows: bug"),
        _ => obedient(request),
    });
    // Stands in for a terminal and an installed agent.
    let wrapper = format!(
        r#"[ "$1" = init ] && set -- init --ask; printf 'o\ns\nc\n\nc\n\no\n' | '{}' "$@" {}"#,
        env!("CARGO_BIN_EXE_wikiskill"),
        model.flags().join(" ")
    );
    crate::common::write_script(&world.base.join("bin/wikiskill"), &wrapper);
    world.set("NO_COLOR", "1");
    let commands = block("README.md", "### From cron", "sh");
    let run = |line: &str| Run::from(world.program("sh", &["-c", line]).output().unwrap()).exits(0);
    let mut lines = commands.lines();
    run(lines.next().unwrap()).says("the removal goes on top");
    assert_eq!((model.calls(), lines.clone().count()), (0, 4));
    lines.map(run).collect::<Vec<_>>().pop().unwrap().says("accepted").says("+Knows: bug");
}

#[test]
fn the_readmes_three_commands_need_no_skill_and_no_commit() {
    let world = World::empty();
    world.write("CLAUDE.md", "# Guide\n");
    world.commit("Add a guide");
    for name in ["one", "two", "three"] {
        world.conversation(name).wrong_flag().save();
    }
    let model = Model::new(&world, |request| match request.role.as_str() {
        "maintainer" => {
            let mut entry = page("a-lesson", &request.ids());
            entry["skills"] = json!(["CLAUDE.md"]);
            answer(vec![entry])
        }
        "proposer" if !request.prompt.contains("Pass --level.") => {
            appending(request, "Pass --level.")
        }
        "proposer" => json!({ "output": { "action": "none", "reason": "It is all there." } }),
        "drafter" => {
            let checks = json!([{ "type": "never_runs", "value": "--minor" }]);
            json!({ "output": { "cases": [{ "name": "bump", "kind": "replay", "checks": checks }] } })
        }
        _ if request.item("CLAUDE.md").is_some_and(|text| text.contains("--level")) => {
            running("bump --level 1")
        }
        _ => running("bump --minor"),
    });
    for line in block("README.md", "## Use", "sh").lines() {
        let words = line.split('#').next().unwrap().split_whitespace().skip(1);
        model.run(&world, &Vec::from_iter(words)).exits(0);
    }
    let branch = world.git(&["for-each-ref", "--format=%(refname)", "refs/heads/skill-proposal"]);
    assert!(world.git(&["log", &branch]).contains("The gate's verdict: accepted."));
    world.git(&["merge", "--quiet", &branch]);
    assert_eq!(world.read("CLAUDE.md"), "# Guide\nPass --level.\n");
}

#[test]
fn the_examples_of_settings_load() {
    let world = World::new();
    world.profile(&block("docs/configuration.md", "## The profile", "toml"));
    world.write("wikiskill.toml", block("docs/sources.md", "## A project's own stores", "toml"));
    write(
        &world.repo.join("ops/lessons.json"),
        json!({ "data": { "lessons": [{ "uuid": 1, "lesson": "Tag last", "level": "high" }] } })
            .to_string(),
    );
    assert!(world.prompt().contains("Tag last"));
}

#[test]
fn a_module_uses_only_those_below_it_in_the_architecture() {
    let read = |path: &str| crate::common::fixture("..").join(path);
    let page = std::fs::read_to_string(read("docs/architecture.md")).unwrap();
    let rows: Vec<&str> = page
        .lines()
        .skip_while(|line| !line.starts_with("| `cli`"))
        .map_while(|line| line.split('|').nth(1))
        .collect();
    let row = |module: &str| {
        rows.iter()
            .position(|row| row.contains(&format!("`{module}`")))
            .unwrap_or_else(|| panic!("`{module}` is in no row"))
    };
    // A braced `use crate::{…}` gives no name, and so fails as a module that is in no row.
    let used = regex::Regex::new(r"\bcrate::([a-z_]+\b!?|\{)").unwrap();
    for (path, bytes) in
        crate::common::files(&read("src")).iter().filter(|(path, _)| path.ends_with(".rs"))
    {
        let module = path.split(['/', '.']).next().unwrap();
        if module == "lib" || module == "main" {
            continue;
        }
        for found in used.captures_iter(str::from_utf8(bytes).unwrap()) {
            let is_macro = found[1].ends_with('!');
            let is_allowed = is_macro || &found[1] == module || row(&found[1]) > row(module);
            assert!(is_allowed, "{path} uses `{}`", &found[1]);
        }
    }
}
