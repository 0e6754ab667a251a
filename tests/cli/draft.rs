use serde_json::{Value, json};

use crate::common::github::GitHub;
use crate::common::model::{Model, Request, answer, page};
use crate::common::suite::{appending, obedient};
use crate::common::{World, made_up_key};

fn case(name: &str, kind: &str, prompt: &str) -> Value {
    json!({ "name": name, "kind": kind, "page": "a-lesson", "prompt": prompt, "checks": [{ "type": "says", "value": "right" }] })
}

fn scripted(request: &Request) -> Value {
    match request.role.as_str() {
        "maintainer" => answer(vec![page("a-lesson", &request.ids())]),
        "proposer" => appending(request, "Knows: bug"),
        "drafter" => {
            let mut with_file =
                case("With a file", "reproduces", "Summarise files/log.txt, which shows a bug");
            with_file["files"] = json!([{ "path": "files/log.txt", "content": "fix: one" }]);
            let mut escaping = case("escape", "reproduces", "Look around for a bug");
            escaping["files"] = json!([{ "path": "../../../hook.sh", "content": "x" }]);
            json!({ "output": { "cases": [
                with_file, escaping,
                case("first", "reproduces", "Describe last week's removals for our customers despite the bug"),
                case("again", "reproduces", "Describe last week's removals for my customers despite the bug"),
                case("fixed", "reproduces", "This one is known"),
                case("holds", "works", "Something that is known"),
                case("fires", "fires", "Notes, please"),
                case("quiet", "quiet", "What is a log"),
            ] } })
        }
        _ => obedient(request),
    }
}

fn with_evidence() -> (World, Model) {
    let world = World::new();
    world.teach("known");
    world.commit("Teach it");
    world.conversation("a").corrected("No, behind a validation case").save();
    let model = Model::new(&world, scripted);
    (world, model)
}

#[test]
fn only_cases_that_tell_something_are_kept() {
    let (world, model) = with_evidence();
    model.run(&world, &["maintain"]).exits(0);
    world.add_page("elusive", "changelog", 1);
    let run = model.run(&world, &["eval", "draft", "changelog"]).exits(0);
    insta::assert_snapshot!(run.stdout, @r###"
      case              kind        split       score today  page
      with-a-file-a76e  reproduces  validation  0.00         a-lesson
      first-4f30        reproduces  validation  0.00         a-lesson
      holds-af53        works       validation  1.00
      fires-a8f6        fires       validation  1.00
      quiet-b962        quiet       validation  0.00

    Dropped 2 cases: a file's path is not a plain relative one.
    Dropped 8 cases: a near duplicate.
    Dropped 1 case: it does not reproduce the mistake.
    Could not reproduce: elusive.
    The suite has 5 of the 20 validation cases that the gate needs to see most real gains.
    Wrote 5 model-written cases to evals/changelog/. Review and commit them, then run `wikiskill propose changelog`.
    Spent now: 15 model calls, at least $0.13.
    "###);
    let drafted = crate::common::files(&world.repo.join("evals/changelog"));
    let (_, yaml) = drafted
        .iter()
        .find(|(path, _)| path.starts_with("with-a-file") && path.ends_with("case.yaml"))
        .unwrap();
    insta::assert_snapshot!(String::from_utf8_lossy(yaml), @r###"
    schema_version: '1.1'
    name: with-a-file-a76e
    description: 'Drafted by a model: reproduces the page a-lesson.'
    tags:
    - model-written
    - page/a-lesson
    execution:
      prompt: Summarise files/log.txt, which shows a bug
      allowed_tools:
      - Read
      - Glob
      - Grep
      - Skill
    graders:
    - name: check-1
      type: regex
      pattern: right
      flags: m
    context:
      add_dirs:
      - files
    drafted_from:
    - 7179133661ec7edd
    "###);
    assert_eq!(world.json(&["lint"])["cases"], 5);
    assert!(
        model.requests().iter().any(|request| request.role == "drafter"
            && request.prompt.contains("behind a validation case"))
    );

    world.commit("Add the suite");
    let seen = Model::new(&world, |request| {
        assert!(
            request.role != "proposer"
                || std::fs::read_to_string(request.folder.join("records/a-lesson.md"))
                    .unwrap_or_default()
                    .is_empty()
        );
        scripted(request)
    });
    assert_eq!(
        seen.run(&world, &["propose", "changelog", "--json"]).exits(0).json()["verdict"],
        "accepted"
    );
    assert_eq!(
        model.run(&world, &["eval", "run", "changelog", "--json"]).json()["arms"]["candidate"]["cached_runs"],
        0,
        "trial runs are cached apart"
    );
}

#[test]
fn it_works_from_the_item_alone_and_for_an_item_that_pages_ask_for() {
    let (world, model) = with_evidence();
    assert_eq!(
        model.run(&world, &["eval", "draft", "changelog", "--json"]).exits(0).json()["validation_cases"],
        5
    );
    model.run(&world, &["eval", "draft", "commit"]).exits(2).says("no item called `commit`");
    world.add_page("no-commit-skill", "commit", 1);
    model.run(&world, &["eval", "draft", "commit"]).exits(0).says("to evals/commit/");
    world.run(&["lint"]).exits(0);
}

#[test]
fn a_draft_must_pass_the_boundary() {
    let world = World::new();
    let model = Model::new(
        &world,
        |_| json!({ "output": { "cases": [case("leak", "works", &format!("Use {}", made_up_key()))] } }),
    );
    model.run(&world, &["eval", "draft", "changelog"]).exits(3).says("case 1 holds a credential");
    assert!(!world.repo.join("evals").exists());
}

#[test]
fn tick_drafts_a_suite_once_for_an_item_with_evidence() {
    let (world, model) = with_evidence();
    let (github, _gh) = GitHub::with_gh(&world);
    let before = world.checkout_state();
    model
        .run(&world, &["tick", "--pr"])
        .exits(0)
        .says("5 cases drafted for changelog (https://github.com/team/skills/pull/2)");
    model.run(&world, &["tick", "--pr"]).exits(0).says("no model calls");
    github.merge(2, true);
    model.run(&world, &["tick", "--pr"]).exits(0).says("change to changelog accepted");
    assert_eq!(world.checkout_state(), before);
}
