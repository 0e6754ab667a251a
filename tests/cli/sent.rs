//! What an eval run may give to a model.

use serde_json::json;

use crate::common::model::Model;
use crate::common::suite::{SKILL, obedient};
use crate::common::{CHANGELOG, World, made_up_key, write_script};

const RUN: [&str; 3] = ["eval", "run", "changelog"];
const TENANT: &str = "Zorblax";

fn world() -> World {
    let world = World::with_suite("a", "a");
    world.profile(&format!("tenants = ['{TENANT}']"));
    world
}

fn case_yaml(context: &str, execution: &str) -> String {
    format!(
        "schema_version: '1.1'\nname: z\ncontext: {{{context}}}\nexecution: {{{execution}}}\n\
         graders: [{{name: check, type: regex, pattern: right}}]\n"
    )
}

#[test]
fn a_secret_in_the_item_or_a_case_is_named_before_any_call() {
    for secret in [made_up_key(), TENANT.to_owned()] {
        let env = case_yaml("", &format!("prompt: Go, env: {{EVAL_X: {secret}}}"));
        let system = case_yaml("", &format!("prompt: Go, append_system_prompt: {secret}"));
        for (path, text) in [
            (SKILL, format!("{CHANGELOG}{secret}")),
            ("skills/changelog/references/api.md", secret.clone()),
            ("evals/changelog/a/prompt.md", format!("Use {secret}")),
            ("evals/changelog/a/graders/j.md", format!("---\ntype: llm\n---\nSays {secret}")),
            ("evals/changelog/z/data/in.txt", secret.clone()),
            ("evals/changelog/z/case.yaml", env),
            ("evals/changelog/z/case.yaml", system),
        ] {
            let world = world();
            world.write("evals/changelog/z/case.yaml", case_yaml("add_dirs: [data]", "prompt: Go"));
            world.write("evals/changelog/z/data/in.txt", "Harmless");
            world.write(path, text);
            let model = Model::new(&world, obedient);
            model.run(&world, &RUN).exits(2).says(&format!("{path} holds a")).never_says(&secret);
            assert_eq!(model.calls(), 0, "{path}");
        }
    }
}

#[test]
fn what_a_scaffold_puts_in_the_workspace_is_checked() {
    for script in ["cat \"$HOME/key\" > found.txt", "/bin/ln -s \"$HOME/key\" found.txt"] {
        let world = World::new();
        crate::common::write(&world.home.join("key"), made_up_key());
        world.write("evals/changelog/z/set-up.sh", script);
        let case = case_yaml("scaffold_script: set-up.sh", "prompt: Go");
        world.write("evals/changelog/z/case.yaml", case);
        let model = Model::new(&world, obedient);
        let run = model.run(&world, &["eval", "run", "changelog", "--trust"]).exits(2);
        run.says("`found.txt` in the workspace of evals/changelog/z holds a credential");
        assert_eq!(model.calls(), 0);
    }
}

#[test]
fn another_item_that_cannot_be_sent_or_loaded_is_left_out_and_reported_once() {
    let world = world();
    for name in ["keyed", "tenant", "linked", "large", "sound"] {
        world.write(&format!("skills/{name}/SKILL.md"), CHANGELOG.replace("changelog", name));
    }
    world.write("skills/keyed/references/api.md", made_up_key());
    world.write(&format!("skills/tenant/{TENANT}.md"), "Harmless");
    world.write("skills/large/video.bin", vec![0; 33 << 20]);
    std::os::unix::fs::symlink(&world.home, world.repo.join("skills/linked/venv")).unwrap();
    let model = Model::new(&world, obedient);
    let run = model.run(&world, &RUN).exits(0).never_says(&made_up_key()).never_says(TENANT);
    for name in ["keyed", "tenant", "linked", "large"] {
        assert_eq!(run.stderr.matches(&format!("`{name}` is left out")).count(), 1, "{run}");
    }
    assert_eq!(model.calls(), 6);
    for request in model.requests() {
        let others = request.items.iter().filter(|(name, _)| name != "changelog");
        assert_eq!(others.map(|(name, _)| name).collect::<Vec<_>>(), ["sound"]);
    }
}

#[test]
fn a_secret_that_the_agent_invents_is_masked_for_the_judge() {
    let world = world();
    world.case("changelog", "a", "", "---\ntype: llm\n---\nIt is polite.");
    let model = Model::new(&world, |request| match request.role.as_str() {
        "judge" => json!({ "text": "PASS" }),
        _ => json!({ "text": format!("Dear {TENANT}, please use {}", made_up_key()) }),
    });
    model.run(&world, &RUN).exits(0);
    let asked = model.requests().into_iter().find(|request| request.role == "judge").unwrap();
    assert!(asked.prompt.contains("Dear *******, please use ****"), "{}", asked.prompt);
    assert!(!asked.prompt.contains(&made_up_key()));
}

#[test]
fn invisible_characters_are_not_put_in_a_prompt() {
    let world = world();
    let hidden = "\u{200b}\u{202e}\u{e0041}\u{e007f}";
    world.write(SKILL, format!("{CHANGELOG}In the{hidden} item"));
    world.write("evals/changelog/a/prompt.md", format!("In the{hidden} case"));
    let seen = world.base.join("seen");
    let script = format!("cat >> {}; echo right", seen.display());
    let program = write_script(&world.base.join("llm"), &script);
    world.run(&[&RUN[..], &["--agent", "text", "--agent-command", &program]].concat()).exits(0);
    let seen = std::fs::read_to_string(seen).unwrap();
    assert!(seen.contains("In the item") && seen.contains("In the case") && seen.is_ascii());
}

#[test]
fn a_history_file_that_is_no_transcript_is_refused_before_any_run() {
    let world = World::with_suite("a", "a");
    world.write("evals/changelog/z/old.jsonl", "{}\n");
    world.write("evals/changelog/z/case.yaml", case_yaml("history_file: old.jsonl", "prompt: Go"));
    let started = world.base.join("started");
    let program = write_script(&world.base.join("agent"), &format!(": > {}", started.display()));
    for agent in ["claude", "codex", "command", "text"] {
        let run = world.run(&[&RUN[..], &["--agent", agent, "--agent-command", &program]].concat());
        run.exits(2).says("the `history_file` of evals/changelog/z holds no message");
    }
    assert!(!started.exists());
}
