//! Suites as people write them.

use serde_json::json;

use crate::common::model::Model;
use crate::common::suite::{SAYS_RIGHT, obedient};
use crate::common::{World, copy, fixture};

#[test]
fn lint_says_where_a_suite_is_wrong() {
    let world = World::new();
    world.case("changelog", "a", "tags: [x]\nmax_trns: 3", SAYS_RIGHT);
    world.case("changelog", "b", "", "---\ntype: regex\npattern: '(?i)x'\n---\n");
    world.add_page("a-lesson", "not-yet", 1);
    world.run(&["index"]).exits(0);
    world.case("not-yet", "c", "", "---\ntype: tool_used\ntool: Skill\nmax: 0\n---\n");
    insta::assert_snapshot!(world.run(&["lint"]), @r###"
    error[suite]: unknown key `max_trns`; did you mean `max_turns`?
     --> evals/changelog/a/prompt.md:3:1
      |
    3 | max_trns: 3
      | ^^^^^^^^
      |
      = help: correct this file, then run `wikiskill lint` again

    error[suite]: this is not a JavaScript regex: Invalid group modifier
     --> evals/changelog/b/graders/check.md:3:1
      |
    3 | pattern: '(?i)x'
      | ^^^^^^^
      |
      = help: correct this file, then run `wikiskill lint` again

    warning[suite]: this can never pass, because `min` is 1; add `min: 0`
     --> evals/not-yet/c/graders/check.md:4:1
      |
    4 | max: 0
      | ^^^
      |
      = help: correct this file, then run `wikiskill lint` again

    2 errors: checked 1 page, 1 item and 1 case
    [exit 1]
    "###);
}

#[test]
fn what_the_plugin_evaluator_refuses_is_refused() {
    for (yaml, reason) in [
        ("schema_version: 1.1\nname: a", "in quotes"),
        ("schema_version: '2.0'\nname: a", "must be \"1.1\""),
        ("name: a", "`schema_version` is missing"),
        ("schema_version: '1.1'\nname: a\nruns: 51", "from 1 to 50"),
        (
            "schema_version: '1.1'\nname: a\ngraders: [{name: check, type: llm, criteria: x}]",
            "two graders are called `check`",
        ),
        (
            "schema_version: '1.1'\nname: a\ngraders: [{name: w, type: llm, criteria: x, weight: 0}]",
            "above 0",
        ),
        ("schema_version: '1.1'\nname: a\nexecution: {env: {HOME: x}}", "EVAL_"),
        (
            "schema_version: '1.1'\nname: a\ncontext: {add_dirs: ['../../../wiki']}",
            "inside the case's folder",
        ),
        ("name: [", "not a YAML mapping"),
    ] {
        let world = World::with_suite("a", "a");
        world.write("evals/changelog/a/case.yaml", yaml);
        world.run(&["lint"]).exits(1).says(reason);
    }
}

#[test]
fn a_file_that_is_skipped_for_its_name_is_reported() {
    for (path, reason) in [
        ("b/Prompt.md", "rename it to `prompt.md`"),
        ("b/case.yml", "rename it to `case.yaml`"),
        ("a/Graders/more.md", "rename it to `graders`"),
        ("a/graders/more.yaml", "ends in `.md` or `.sh`"),
        ("a/graders/more.MD", "ends in `.md` or `.sh`"),
    ] {
        let world = World::with_suite("a", "a");
        world.write(&format!("evals/changelog/{path}"), "name: b");
        world.run(&["lint"]).exits(0).says(reason);
    }
}

#[test]
fn what_we_cannot_honour_is_refused_by_name() {
    let world = World::with_suite("a", "a");
    world.write("evals/changelog/mocks/tracker/create_issue.md", "Created");
    world.run(&["lint"]).exits(0).says("warning[suite]: MCP mocks");
    Model::new(&world, obedient)
        .run(&world, &["eval", "run", "changelog"])
        .exits(2)
        .says("MCP mocks");
}

#[test]
fn skill_creators_assertions_are_read_in_every_spelling() {
    let world = World::new();
    let evals = json!({ "skill_name": "changelog", "evals": [
        { "id": 1, "prompt": "One", "expectations": ["is kind", "is long"], "files": ["evals/files/log.txt"] },
        { "id": 2, "name": "second", "prompt": "Two", "assertions": [{ "id": "x", "description": "is kind" }, { "text": "is kind too" }] },
        { "id": 3, "prompt": "Three", "expected_output": "Something that is kind" },
    ] });
    world.write(
        "skills/changelog/evals/evals.json",
        format!("\u{feff}{evals:#}").replace('\n', "\r\n"),
    );
    world.write("skills/changelog/evals/files/log.txt", "commits");
    let model = Model::new(&world, |request| match request.role.as_str() {
        "judge" => {
            json!({ "text": if request.prompt.contains("is kind") { "pass" } else { "FAIL, it does not PASS" } })
        }
        _ => {
            json!({ "text": std::fs::read_to_string(request.folder.join("log.txt")).unwrap_or_default() })
        }
    });
    let document = model.run(&world, &["eval", "run", "changelog", "--json"]).exits(0).json();
    let scores: Vec<_> = document["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| json!([case["name"], case["arms"]["candidate"]["score"]]))
        .collect();
    assert_eq!(scores, [json!(["eval-1", 0.5]), json!(["second", 1.0]), json!(["eval-3", 1.0])]);
    assert_eq!(
        model.calls_as("judge"),
        10,
        "two votes that agree are enough, once for each distinct output"
    );
    assert!(
        model
            .requests()
            .iter()
            .any(|request| request.role == "judge" && request.prompt.contains("commits"))
    );
}

#[test]
fn a_plugins_flat_suite_and_a_named_folder_work_as_they_are() {
    let world = World::empty();
    copy(&fixture("plugin-eval-oracle/plugin"), &world.repo.join("plugins/shop"));
    assert_eq!(world.json(&["lint"])["cases"], 6);
    let model =
        Model::new(&world, |_| json!({ "text": "Checklist for 1.4.0 PASS", "triggered": [] }));
    let document =
        model.run(&world, &["eval", "run", "ship", "--case", "05-*", "--json"]).exits(0).json();
    assert_eq!(document["arms"]["candidate"]["trigger_rate"], 1.0, "a typed command has fired");
    assert!(model.requests().iter().any(|request| request.prompt == "/ship 1.4.0"));
    let elsewhere = fixture("plugin-eval-oracle/plugin/evals/02-skill-stays-quiet");
    model
        .run(&world, &["eval", "run", "changelog", "--suite", elsewhere.to_str().unwrap()])
        .exits(0)
        .says("02-skill-stays-quiet");
}
