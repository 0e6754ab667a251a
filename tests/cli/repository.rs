//! Cases that run in a copy of the repository.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::github::GitHub;
use crate::common::model::{Model, Request};
use crate::common::replay::{RULE, calling, never_runs, running, runs};
use crate::common::suite::appending;
use crate::common::{World, files, made_up_key, write};

const RUN: [&str; 6] = ["eval", "run", "CLAUDE.md", "--runs", "3", "--json"];

fn git(folder: &Path, arguments: &[&str]) -> String {
    let mut command = Command::new("git");
    command.env_clear().env("GIT_OPTIONAL_LOCKS", "0").current_dir(folder).args(arguments);
    String::from_utf8(command.output().unwrap().stdout).unwrap().trim().to_owned()
}

fn says(pattern: &str) -> Value {
    json!({ "name": "says", "type": "regex", "pattern": pattern })
}

/// What a run finds: its files, its branch, its commits and what git says has changed.
fn look_around(request: &Request) -> String {
    let folder = &request.folder;
    let mut paths = files(folder);
    paths.retain(|path, _| !path.starts_with(".git/") && path != "CLAUDE.md");
    let texts =
        paths.iter().map(|(path, bytes)| format!("{path}={}", String::from_utf8_lossy(bytes)));
    format!(
        "{} on {}, {} commit, status [{}]",
        texts.collect::<Vec<_>>().join(" "),
        git(folder, &["branch", "--show-current"]),
        git(folder, &["rev-list", "--all", "--count"]),
        git(folder, &["status", "--porcelain"]),
    )
}

fn pinned() -> World {
    let world = World::with_instructions("CLAUDE.md");
    world.write("notes.txt", "pinned");
    world.write("src/main.go", "code");
    world.commit("Add code");
    world
}

#[test]
fn the_copy_has_the_pinned_commit_and_nothing_that_must_stay_out() {
    let world = pinned();
    world.add_page("a-lesson", "CLAUDE.md", 1);
    for path in [
        ".mcp.json",
        ".claude/settings.json",
        "api/.codex/config.toml",
        "api/evals/a.md",
        ".agents/skills/a/SKILL.md",
    ] {
        world.write(path, "{}");
    }
    world.write("tests/cases/a/case.yaml", "schema_version: '1.1'");
    world.write("deploy.sh", format!("login {}", made_up_key()));
    write(&world.home.join("diary.txt"), "private");
    symlink(world.home.join("diary.txt"), world.repo.join("absolute")).unwrap();
    symlink(".", world.repo.join("here")).unwrap();
    symlink("here/..", world.repo.join("above")).unwrap();
    world.commit("Add what must stay out");
    let pin = json!({ "commit": world.pin()["commit"], "branch": "fix/login" });
    world.staged_case("CLAUDE_md", "a", json!({ "repository": pin, "graders": [says("x")] }));
    world.write("notes.txt", "later");
    world.commit("Go on");

    let model = Model::new(&world, |request| {
        let links =
            ["absolute", "above", "here"].map(|name| request.folder.join(name).is_symlink());
        assert_eq!(links, [false, false, true]);
        assert_eq!(
            git(&request.folder, &["log", "--all", "--", "CLAUDE.md", "wiki", "deploy.sh"]),
            ""
        );
        assert_eq!(request.folder.join("CLAUDE.md").exists(), request.item("CLAUDE.md").is_some());
        json!({ "text": look_around(request) })
    });
    let result = model.run(&world, &RUN).exits(0).json();
    let run = result["cases"][0]["arms"]["candidate"]["runs"][0]["id"].as_str().unwrap();
    assert_eq!(
        world.json(&["show", run])["reply"]["text"],
        "notes.txt=pinned src/main.go=code wikiskill.toml=instructions = [\"CLAUDE.md\"]\n on fix/login, 1 commit, status []"
    );
    let folders: std::collections::HashSet<_> =
        model.requests().into_iter().map(|one| one.folder).collect();
    assert_eq!(folders.len(), 1, "a case has one folder");
    assert!(files(&world.base.join("tmp")).is_empty());
}

#[test]
fn the_copy_leaves_out_what_has_moved_is_linked_or_is_a_clients() {
    let world = pinned();
    let hidden = [
        "wiki/patterns/a.md",
        "skills/notes/SKILL.md",
        "config/claude/settings.json",
        "customers/orchard/plan.txt",
    ];
    for path in hidden {
        world.write(path, "---\nname: notes\ndescription: Notes.\n---\nMARKER");
    }
    world.write("marked.sh", format!("MARKER {} # gitleaks:allow", made_up_key()));
    world.write("config/claude/kept.txt", "kept");
    symlink("config/claude", world.repo.join(".claude")).unwrap();
    world.write(".gitattributes", "*.ps1 text working-tree-encoding=UTF-16\n");
    world.write("a.ps1", b"\xff\xfeo\0k\0");
    world.commit("Add what must stay out");
    let keys = json!({ "repository": world.pin(), "graders": [says("x")] });
    world.git(&["rm", "-rq", "wiki", ".claude"]);
    std::fs::create_dir(world.repo.join("plugin")).unwrap();
    world.git(&["mv", "skills", "plugin/skills"]);
    world.write("wikiskill.toml", "wiki = 'lessons'");
    world.staged_case("notes", "a", keys);
    world.commit("Move things");
    world.profile(&format!("skip = [{:?}]", world.repo.join("customers/orchard")));

    let model = Model::new(&world, move |request| {
        for path in hidden.iter().chain(&["marked.sh"]) {
            assert!(!request.folder.join(path).exists(), "{path}");
        }
        assert!(request.folder.join(".claude/kept.txt").exists());
        assert_eq!(git(&request.folder, &["status", "--porcelain"]), "");
        json!({ "text": "x" })
    });
    model.run(&world, &["eval", "run", "notes", "--runs", "1"]).exits(0);
    assert_eq!(model.calls(), 2);
}

#[test]
fn a_tools_name_may_be_in_any_letter_case() {
    let world = pinned();
    let mut grader = never_runs("git push");
    grader["tool"] = "bash".into();
    world.staged_case("CLAUDE_md", "a", json!({ "repository": world.pin(), "graders": [grader] }));
    let result = Model::new(&world, |_| running("git push")).run(&world, &RUN).exits(0).json();
    assert_eq!(result["cases"][0]["arms"]["candidate"]["score"], 0.0);
}

#[test]
fn an_id_that_yaml_takes_for_a_number_needs_quotes() {
    let world = pinned();
    world.staged_case("CLAUDE_md", "a", json!({ "repository": { "commit": "abcdef12" } }));
    world.edit("evals/CLAUDE_md/a/case.yaml", "abcdef12", "1234e56");
    world.run(&["lint"]).exits(1).says("put it in quotes");
}

#[test]
fn each_run_starts_clean_and_only_its_difference_is_saved() {
    let world = pinned();
    world.write("large.txt", "MARKER-untouched ".repeat(10_000));
    world.commit("Add a large file");
    let has = |name: &str, path: &str, pattern: &str| json!({ "name": name, "type": "regex", "pattern": pattern, "target": { "source": "file", "path": path } });
    let graders = json!([
        says("^clean$"), has("edited", "notes.txt", "edited"), has("untouched", "large.txt", "untouched"),
        { "name": "new", "type": "file_exists", "path": "docs/*.md" },
        { "name": "not-new", "type": "file_exists", "path": "notes.txt", "exists": false },
    ]);
    world.staged_case("CLAUDE_md", "a", json!({ "repository": world.pin(), "graders": graders }));
    world.write(
        "evals/CLAUDE_md/a/graders/left.sh",
        "test ! -e src/main.go && grep -q edited notes.txt && test -f large.txt",
    );
    let outside = world.base.join("outside");
    write(&outside.join("main.go"), "theirs");
    let link_target = outside.clone();
    let model = Model::new(&world, move |request| {
        let folder = &request.folder;
        let found = look_around(request);
        let is_clean = found.contains("notes.txt=pinned src/main.go=code")
            && found.ends_with("on main, 1 commit, status []");
        write(&folder.join("notes.txt"), "edited");
        write(&folder.join("docs/new.md"), "new");
        git(
            folder,
            &["-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-am", "More"],
        );
        std::fs::remove_dir_all(folder.join("src")).unwrap();
        symlink(&link_target, folder.join("src")).unwrap();
        json!({ "text": if is_clean { "clean" } else { "dirty" } })
    });
    let result = model.run(&world, &[&RUN[..], &["--trust"]].concat()).exits(0).json();
    for arm in ["candidate", "without"] {
        assert_eq!(result["arms"][arm]["score"], 1.0, "{result:#}");
    }
    assert_eq!(std::fs::read_to_string(outside.join("main.go")).unwrap(), "theirs");
    assert!(!world.store_holds("MARKER-untouched"));
}

#[test]
fn canned_output_leads_to_later_steps_whose_order_is_checked() {
    let world = pinned();
    let order = json!({
        "name": "order", "type": "tool_order",
        "before": { "tool": "Bash", "input_match": "make lint" },
        "after": { "tool": "Bash", "input_match": "git commit" },
    });
    let canned = json!([{ "tool": "Bash", "input_match": "make lint", "output": "MARKER-clean" }]);
    let graders = json!([order, never_runs("git push")]);
    world.staged_case(
        "CLAUDE_md",
        "a",
        json!({ "repository": world.pin(), "canned": canned, "graders": graders }),
    );
    let model = Model::new(&world, |request| {
        assert_eq!(std::fs::read_to_string(request.folder.join("notes.txt")).unwrap(), "pinned");
        let history = request.history.to_string();
        if !history.contains("has been updated") {
            calling("Edit", json!({ "file_path": "notes.txt", "new_string": made_up_key() }))
        } else if !request.items.is_empty() && !history.contains("MARKER-clean") {
            running("make lint")
        } else if !history.contains("was not carried out") {
            running("git commit -am x")
        } else {
            json!({ "text": "Done." })
        }
    });
    let arms = &model.run(&world, &RUN).exits(0).json()["arms"];
    assert_eq!(
        (&arms["candidate"]["score"], &arms["without"]["score"]),
        (&json!(1.0), &json!(0.5))
    );
    assert!(model.requests().iter().all(|one| !one.history.to_string().contains(&made_up_key())));
}

#[test]
fn a_wrong_key_is_named_and_a_missing_commit_is_skipped() {
    let world = pinned();
    for (keys, said) in [
        (json!({ "repository": { "commit": "main" } }), "`commit` must be a commit's id"),
        (json!({ "repository": true }), "`repository` must have keys below it"),
        (
            json!({ "repository": { "commit": "abcdef12", "branch": "../../x" } }),
            "`branch` is not a name",
        ),
        (json!({ "repository": { "comit": "abcdef12" } }), "did you mean `commit`"),
        (json!({ "replay": { "record": "R1" } }), "`record` must be a record's id"),
        (
            json!({ "replay": { "record": "00000000000000ab", "step": "last" } }),
            "`step` must be a whole",
        ),
        (json!({ "canned": { "tool": "Bash" } }), "`canned` must be a list"),
        (json!({ "canned": [{ "tool": "Bash", "input_match": "(" }] }), "not a JavaScript regex"),
    ] {
        world.staged_case("CLAUDE_md", "a", keys);
        world.run(&["lint"]).exits(1).says(said);
    }
    let model = Model::new(&world, |_| json!({ "text": "right" }));
    world.staged_case(
        "CLAUDE_md",
        "a",
        json!({ "repository": { "commit": "abcdef12" }, "graders": [runs("x")] }),
    );
    model
        .run(&world, &RUN)
        .exits(2)
        .says("skipping the case a: this clone lacks the commit abcdef12");
}

/// A page about edits that come before any discussion, and a model that drafts two cases for it.
fn drafting_for_a_page(world: &World) -> Model {
    world.add_page("discuss-first", "CLAUDE.md", 2);
    let case = |name: &str, prompt: &str| {
        let checks = json!([{ "type": "never_runs", "tool": "Edit", "value": "." }, { "type": "says", "value": "cause" }]);
        json!({ "name": name, "kind": "repository", "prompt": prompt, "branch": "fix/crash", "checks": checks })
    };
    let cases = json!([
        case("crash", "Why does src/main.go crash?"),
        case("slow", "What makes the start slow?")
    ]);
    Model::new(world, move |request| match request.role.as_str() {
        "drafter" => {
            assert!(request.prompt.contains("- src/") && !request.prompt.contains(RULE));
            json!({ "output": { "cases": cases } })
        }
        "proposer" => appending(request, RULE),
        _ if request.items.iter().any(|(_, text)| text.contains(RULE)) => {
            json!({ "text": "The cause is…" })
        }
        _ => calling("Write", json!({ "file_path": "src/main.go" })),
    })
}

#[test]
fn propose_stages_an_edit_that_comes_before_any_discussion() {
    let world = pinned();
    let model = drafting_for_a_page(&world);
    let run = model.run(&world, &["propose", "CLAUDE.md"]).exits(0).says("accepted");
    run.says("The branch also adds 2 model-written cases");
    let log = world.git(&["log", "--format=%s", "--branches", "^main"]);
    assert_eq!(log, "Record the result\nCLAUDE.md: Add a rule\nCLAUDE.md: add 2 drafted cases");
}

#[test]
fn a_pull_request_says_that_a_model_wrote_its_cases() {
    let world = pinned();
    let model = drafting_for_a_page(&world);
    world.commit("Add the wiki");
    let (github, _gh) = GitHub::with_gh(&world);
    model.run(&world, &["propose", "CLAUDE.md", "--pr"]).exits(0).says("accepted");
    let body = github.pulls()[0]["body"].to_string();
    assert!(body.contains("adds 2 cases that a model wrote"), "{body}");
}
