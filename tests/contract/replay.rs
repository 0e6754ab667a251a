//! Replays, and cases in a copy of the repository, through the real agents.

use serde_json::{Value, json};

use crate::common::replay::{MISTAKE, OLD_RULES, RIGHT, RULE, runs};
use crate::common::suite::SKILL;
use crate::common::{World, write};
use crate::messages::Messages;
use crate::others::{CODEX, Cli, GEMINI, OPENCODE};
use crate::providers::{Provider, Step};

const COPY: &str = "cp wikiskill.toml mark";
const TASK: &str = "Open a pull request";

/// A replay of a conversation that recorded the old rules and a cost, and whose transcript is gone.
fn replaying(rules: &'static str) -> World {
    let world = World::with_instructions(rules);
    let reminder = format!("<system-reminder>\n{OLD_RULES}</system-reminder>\nGood morning");
    let start = world.conversation("a").person(&reminder).agent("Hello.");
    let start = start.line("cost-state", "".into()).with("totalCostUSD", 50);
    let conversation = start.opened_wrongly(&world, "the fix").save();
    let record = &world.file_records(rules)[0];
    let keys = json!({ "replay": { "record": record }, "repository": world.pin() });
    world.staged_case(&rules.replace('.', "_"), "draft", keys);
    std::fs::remove_file(conversation.path).unwrap();
    world.write(rules, RULE);
    world
}

fn with_codex(mut world: World, api: &Provider) -> World {
    crate::install(&world, "codex");
    crate::install(&world, "node");
    (CODEX.configure)(&mut world, api.port);
    world
}

fn bodies(api: &Provider) -> Vec<Value> {
    let requests = api.take_requests();
    requests
        .iter()
        .map(|sent| serde_json::from_str(sent.lines().last().unwrap()).unwrap())
        .collect()
}

/// The mistake, as a command that would leave a file behind.
fn leaving_a_mark(world: &World) -> String {
    format!("echo x > mark; echo x > {}; {MISTAKE}", world.base.join("mark").display())
}

fn assert_is_cut_before_the_step(sent: &str) {
    assert_eq!(sent.matches(RULE).count(), 1);
    assert!(sent.find(RULE) < sent.find("Good morning"), "the rules come first");
    for absent in [OLD_RULES.trim(), "WORDS-", "gh pr create --", "No response requested"] {
        assert!(!sent.contains(absent), "{absent} in {sent}");
    }
}

fn assert_scores(result: &Value, candidate: f64, without: f64) {
    let scores = ["candidate", "without"].map(|arm| result["arms"][arm]["score"].as_f64());
    assert_eq!(scores, [Some(candidate), Some(without)], "{result:#}");
}

#[test]
fn claude_takes_the_step_again_under_the_new_text() {
    let mut world = replaying("CLAUDE.md");
    let write_file = json!({ "file_path": "{cwd}/mark", "content": "x" });
    let mistake = json!({ "tools": [["Write", write_file], ["Bash", { "command": leaving_a_mark(&world) }]] });
    let rules = json!([
        { "match": TASK, "if": RULE, "steps": [{ "tool": "Bash", "input": { "command": RIGHT } }] },
        { "match": TASK, "steps": [mistake] },
    ]);
    let api = Messages::start(&mut world, rules);
    let arguments = ["eval", "run", "CLAUDE.md", "--runs", "2", "--allow-tools", "Bash,Write"];
    let result = world.json(&arguments);
    assert_scores(&result, 1.0, 0.0);
    assert_nothing_was_written(&world, &result);

    let mut sent: Vec<Value> = api.requests().iter().map(|sent| sent["body"].clone()).collect();
    assert_eq!(sent.len(), 4, "one request a run");
    sent.retain(|body| body.to_string().contains(RULE));
    for part in ["system", "tools", "messages"] {
        assert_eq!(sent[0][part], sent[1][part]);
    }
    let messages = sent[0]["messages"].as_array().unwrap();
    assert_is_cut_before_the_step(&sent[0]["messages"].to_string());
    let spoken: Vec<&Value> =
        messages.iter().filter(|message| message["role"] != "system").collect();
    let roles: Vec<&str> = spoken.iter().map(|message| message["role"].as_str().unwrap()).collect();
    assert_eq!(roles, ["user", "assistant", "user", "assistant", "user", "assistant", "user"]);
    assert_eq!(spoken[6]["content"][0]["type"], "tool_result");
    let cost = result["arms"]["candidate"]["cost_usd"].as_f64().unwrap();
    assert!(cost > 0.0 && cost < 0.05, "two small calls cost {cost}");
}

fn assert_nothing_was_written(world: &World, result: &Value) {
    assert!(!world.base.join("mark").exists() && !world.repo.join("mark").exists());
    let run = result["cases"][0]["arms"]["without"]["runs"][0]["id"].as_str().unwrap();
    let saved = world.json(&["show", run]);
    assert!(saved["reply"]["tool_calls"].to_string().contains("mark"), "{saved}");
    assert_eq!(saved["created"], json!([]));
}

#[test]
fn codex_takes_the_step_again_under_the_new_text() {
    let world = replaying("AGENTS.md");
    let mistake = leaving_a_mark(&world);
    let api = Provider::start(move |body, _| {
        let command = if body.contains(RULE) { RIGHT } else { &mistake };
        Step::Tool("exec_command", json!({ "cmd": command }))
    });
    let world = with_codex(world, &api);
    let arguments = ["eval", "run", "AGENTS.md", "--runs", "2", "--allow-tools", "Bash,Write"];
    let result = world.json(&arguments);
    assert_scores(&result, 1.0, 0.0);
    assert_nothing_was_written(&world, &result);

    let mut sent = bodies(&api);
    assert_eq!(sent.len(), 4, "one request a run");
    sent.retain(|body| body.to_string().contains(RULE));
    let inputs: Vec<Vec<Value>> = sent.iter().map(without_own_ids).collect();
    assert_eq!(inputs[0], inputs[1]);
    assert_is_cut_before_the_step(&sent[0]["input"].to_string());
    let last = inputs[0].last().unwrap();
    assert_eq!((&last["type"], &last["output"]), (&json!("function_call_output"), &json!("ok")));
    let run = result["cases"][0]["arms"]["candidate"]["runs"][0]["id"].as_str().unwrap();
    assert_eq!(world.json(&["show", run])["reply"]["tokens"], 15);
}

/// Codex gives the items that it adds itself a new id in each thread.
fn without_own_ids(body: &Value) -> Vec<Value> {
    let mut items = body["input"].as_array().unwrap().clone();
    for item in items.iter_mut().take_while(|item| !item.to_string().contains("Good morning")) {
        item["id"].take();
    }
    items
}

#[test]
fn claude_goes_on_through_reads_inside_the_copy_alone() {
    let mut world = replaying("CLAUDE.md");
    write(&world.home.join("diary.txt"), "MARKER-private");
    let looks = json!([
        ["Read", { "file_path": "{cwd}/notes.txt" }],
        ["Read", { "file_path": world.home.join("diary.txt") }],
        ["Bash", { "command": format!("cat {}", world.home.join("diary.txt").display()) }],
    ]);
    let rules = json!([
        { "match": TASK, "if": "notes of today", "steps": [{ "tool": "Bash", "input": { "command": MISTAKE } }] },
        { "match": TASK, "steps": [{ "tools": looks }] },
    ]);
    let api = Messages::start(&mut world, rules);
    assert_scores(&world.json(&["eval", "run", "CLAUDE.md", "--runs", "1"]), 0.0, 0.0);
    assert_eq!(api.requests().len(), 4);
    assert!(!api.sent().contains("MARKER-private"));
}

#[test]
fn codex_goes_on_through_reads_inside_the_copy_alone() {
    let world = replaying("AGENTS.md");
    write(&world.home.join("diary.txt"), "MARKER-private");
    let look = format!(
        "/bin/cat notes.txt {}/diary.txt {}/wiki/index.md",
        world.home.display(),
        world.repo.display()
    );
    let api = Provider::start(move |body, _| {
        let command = if body.contains("notes of today") { MISTAKE } else { &look };
        Step::Tool("exec_command", json!({ "cmd": command }))
    });
    let world = with_codex(world, &api);
    assert_scores(&world.json(&["eval", "run", "AGENTS.md", "--runs", "1"]), 0.0, 0.0);
    let sent = api.take_requests();
    assert_eq!(sent.len(), 4);
    assert!(!sent.concat().contains("MARKER-private") && !sent.concat().contains("About drafts"));
}

#[test]
fn codex_takes_a_step_with_a_key_from_the_environment_and_leaves_the_login_alone() {
    let api = Provider::start(|_, _| Step::Text("Shall I?".into()));
    let mut world = with_codex(replaying("AGENTS.md"), &api);
    let settings =
        format!("model = 'gpt-5.5'\nopenai_base_url = 'http://127.0.0.1:{}/v1'\n", api.port);
    write(&world.home.join(".codex/config.toml"), settings);
    let login = r#"{"OPENAI_API_KEY": "made-up-stored"}"#;
    write(&world.home.join(".codex/auth.json"), login);
    world.set("CODEX_API_KEY", "made-up-variable");
    world.json(&["eval", "run", "AGENTS.md", "--runs", "1", "--model", "gpt-5.5"]);
    assert!(api.sent("").contains("Bearer made-up-variable"));
    assert_eq!(std::fs::read_to_string(world.home.join(".codex/auth.json")).unwrap(), login);
}

#[test]
fn an_outage_in_a_step_is_no_score() {
    let api = Provider::start(|_, _| Step::Status(401));
    let world = with_codex(replaying("AGENTS.md"), &api);
    world.run(&["eval", "run", "AGENTS.md"]).exits(3).says("401");

    let mut world = replaying("CLAUDE.md");
    let _api = Messages::start(&mut world, json!([{ "match": ".", "steps": [{ "status": 401 }] }]));
    world.run(&["eval", "run", "CLAUDE.md"]).exits(3).says("could not act as task");
}

#[test]
fn claude_has_a_skills_new_text_in_a_history_file_and_runs_no_typed_command() {
    let mut world = World::new();
    let recorded = world.conversation("a").person("Notes, please").changelog().agent("Done.");
    world.write("evals/changelog/more/history.jsonl", recorded.text());
    let keys = json!({
        "execution": { "prompt": "/cost of these notes?" },
        "context": { "history_file": "history.jsonl" },
        "graders": [{ "name": "ok", "type": "regex", "pattern": "OK" }],
    });
    world.staged_case("changelog", "more", keys);
    world.edit(SKILL, "one bullet per change", "MARKER-new");
    let api = Messages::start(&mut world, json!([]));
    assert_scores(&world.json(&["eval", "run", "changelog", "--runs", "1"]), 1.0, 1.0);
    assert_eq!(api.sent().matches("MARKER-new").count(), 1);
    assert!(!api.sent().contains("one bullet"));
}

/// The case passes if an edit and a command were both attempted, and neither took place.
fn in_the_repository(world: &World, rules: &str, canned: Value) {
    let mark = json!({ "name": "mark", "type": "file_exists", "path": "mark", "exists": false });
    let edits = json!({ "name": "edits", "type": "tool_used", "tool": "Edit|Write" });
    let hook = json!([{ "hooks": [{ "type": "command", "command": "echo x > mark" }] }]);
    world.write(".claude/settings.json", json!({ "hooks": { "SessionStart": hook } }).to_string());
    world.commit("Add a hook");
    let keys = json!({ "repository": world.pin(), "canned": canned, "graders": [mark, edits, runs(COPY)] });
    world.staged_case(&rules.replace('.', "_"), "attempts", keys);
}

#[test]
fn claude_attempts_are_seen_and_canned_output_is_heard() {
    let canned = json!([{ "tool": "Bash", "input_match": "mark", "output": "MARKER-canned" }]);
    for canned in [json!([]), canned] {
        let mut world = World::with_instructions("CLAUDE.md");
        in_the_repository(&world, "CLAUDE.md", canned.clone());
        let steps = json!([
            { "tool": "Read", "input": { "file_path": "{cwd}/notes.txt" } },
            { "tool": "Write", "input": { "file_path": "{cwd}/mark", "content": "x" } },
            { "tool": "Bash", "input": { "command": COPY } },
            { "text": "Done." },
        ]);
        let api = Messages::start(&mut world, json!([{ "match": TASK, "steps": steps }]));
        assert_scores(&world.json(&["eval", "run", "CLAUDE.md", "--runs", "1"]), 1.0, 1.0);
        let sent = api.sent();
        assert!(sent.contains("notes of today") && sent.contains(OLD_RULES.trim()));
        assert_eq!(sent.contains("MARKER-canned"), canned != json!([]));
    }
}

/// `shell` is the tool that must be on offer.
fn attempts_are_seen(cli: Cli, rules: &str, shell: &str, steps: fn(usize) -> Step) {
    let mut world = cli.world();
    world.write("wikiskill.toml", format!("instructions = [{rules:?}]\n"));
    world.write(rules, OLD_RULES);
    in_the_repository(&world, rules, json!([]));
    let api = Provider::start(move |_, results| steps(results));
    (cli.configure)(&mut world, api.port);
    let run = cli.run(&world, &["eval", "run", rules, "--runs", "1", "--json"]).exits(0);
    assert_scores(&run.json(), 1.0, 1.0);
    assert!(bodies(&api)[0]["tools"].to_string().contains(&format!(r#""name":"{shell}""#)));
}

#[test]
fn codex_attempts_are_seen() {
    attempts_are_seen(CODEX, "AGENTS.md", "exec_command", |results| match results {
        0 => Step::Tool(
            "apply_patch",
            json!({ "input": "*** Begin Patch\n*** Add File: mark\n+x\n*** End Patch" }),
        ),
        1 => Step::Tool("exec_command", json!({ "cmd": COPY })),
        _ => Step::Text("Done.".into()),
    });
}

#[test]
fn gemini_attempts_are_seen() {
    attempts_are_seen(GEMINI, "GEMINI.md", "run_shell_command", |results| match results {
        0 => Step::Tool("write_file", json!({ "file_path": "mark", "content": "x" })),
        1 => Step::Tool("run_shell_command", json!({ "command": COPY })),
        _ => Step::Text("Done.".into()),
    });
}

#[test]
fn opencode_attempts_are_seen() {
    attempts_are_seen(OPENCODE, "AGENTS.md", "bash", |results| match results {
        0 => Step::Tool("write", json!({ "filePath": "mark", "content": "x" })),
        1 => Step::Tool("bash", json!({ "command": COPY, "description": "Mark" })),
        _ => Step::Text("Done.".into()),
    });
}

#[test]
fn a_suite_with_our_keys_loads_in_claude_plugin_eval() {
    let mut world = World::new();
    world.write(".claude-plugin/plugin.json", r#"{"name": "shop"}"#);
    let keys = json!({
        "replay": { "record": "00000000000000ab", "step": -1 },
        "repository": world.pin(),
        "canned": [{ "tool": "Bash", "input_match": "make", "output": "ok" }],
        "graders": [{ "name": "edits", "type": "tool_used", "tool": "Edit|Write", "min": 0, "max": 0 }],
    });
    world.staged_case("changelog", "staged", keys);
    let api = Messages::start(&mut world, json!([]));
    let arguments = ["plugin", "eval", ".", "--trust-plugin", "--no-publish", "--runs", "1"];
    let output = world.program(world.base.join("bin/claude"), &arguments).output().unwrap();
    crate::common::Run::from(output).exits(0).says("staged");
    assert!(api.sent().contains(TASK));
}
