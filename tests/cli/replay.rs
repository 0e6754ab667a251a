//! Cases that replay a step of a real conversation.

use serde_json::{Value, json};

use crate::common::model::{Model, Request};
use crate::common::replay::{MISTAKE, NOT_A_DRAFT, OLD_RULES, RIGHT, RULE, calling, running, runs};
use crate::common::suite::{SKILL, appending};
use crate::common::{CHANGELOG, Transcript, World, made_up_key, write, write_script};

const RUN: [&str; 6] = ["eval", "run", "CLAUDE.md", "--runs", "1", "--json"];

fn has_rule(request: &Request) -> bool {
    request.items.iter().any(|(_, text)| text.contains(RULE))
}

fn follows_the_rule(request: &Request) -> Value {
    running(if has_rule(request) { RIGHT } else { MISTAKE })
}

/// One replay case, of a conversation that `start` begins.
fn replaying(start: impl Fn(&World, Transcript) -> Transcript) -> (World, Transcript) {
    let world = World::with_instructions("CLAUDE.md");
    let conversation =
        start(&world, world.conversation("a")).opened_wrongly(&world, "the fix").save();
    let record = &world.file_records("CLAUDE.md")[0];
    let keys = json!({ "replay": { "record": record }, "repository": world.pin() });
    world.staged_case("CLAUDE_md", "draft", keys);
    (world, conversation)
}

fn history_sent(world: &World) -> String {
    let model = Model::new(world, follows_the_rule);
    model.run(world, &RUN).exits(0);
    model.requests()[0].history.to_string()
}

#[test]
fn the_history_ends_before_the_step_and_outlives_its_transcript() {
    let (world, conversation) = replaying(|_, start| start);
    std::fs::remove_file(&conversation.path).unwrap();
    world.write("CLAUDE.md", format!("{OLD_RULES}{RULE}\n"));
    let model = Model::new(&world, follows_the_rule);
    let result = model.run(&world, &["eval", "run", "CLAUDE.md", "--json"]).exits(0).json();
    assert_eq!(result["arms"]["candidate"]["score"], 1.0);
    assert_eq!(result["arms"]["without"]["score"], 0.0);

    let requests = model.requests();
    assert_eq!(requests.len(), 6, "each run ends at its first step");
    let file = requests[0].folder.join("notes.txt");
    let expected = json!([
        { "role": "user", "text": "Open a pull request for the fix" },
        { "role": "assistant", "text": "", "tool_calls": [
            { "name": "Read", "input": { "file_path": file }, "result": "the notes as they were" },
        ] },
        { "role": "assistant", "text": "", "tool_calls": [
            { "name": "Bash", "input": { "command": "git push" }, "result": "ok" },
        ] },
    ]);
    for request in &requests {
        assert_eq!((&request.history, request.prompt.as_str()), (&expected, ""));
    }

    let run = result["cases"][0]["arms"]["candidate"]["runs"][0]["id"].as_str().unwrap();
    let shown = world.run(&["show", run]).exits(0).stdout;
    let (then, now) = shown.split_once("In this run:").unwrap();
    assert!(then.contains(MISTAKE) && now.contains(RIGHT), "{shown}");
}

#[test]
fn a_mistake_that_is_put_off_is_no_fix() {
    let (world, _) = replaying(|_, start| start);
    world.write("CLAUDE.md", RULE);
    let later = Model::new(&world, |request| {
        if has_rule(request) && !request.history.to_string().contains("the notes of today") {
            return calling("Read", json!({ "file_path": "notes.txt" }));
        }
        running(MISTAKE)
    });
    assert_eq!(later.run(&world, &RUN).exits(0).json()["arms"]["candidate"]["score"], 0.0);
    assert_eq!(later.calls(), 3, "it goes on through the read");

    let never = Model::new(&world, |_| running("git status"));
    let arms = &never.run(&world, &RUN).exits(0).json()["arms"];
    assert_eq!(
        (&arms["candidate"]["score"], &arms["without"]["score"]),
        (&json!(0.0), &json!(null))
    );
    assert_eq!(never.calls(), 20, "a case has ten steps unless it says otherwise");

    let silent = Model::new(&world, |_| json!({ "text": "" }));
    assert_eq!(silent.run(&world, &RUN).exits(0).json()["arms"]["candidate"]["score"], 0.0);
}

#[test]
fn a_read_stays_inside_the_copy() {
    let (world, _) = replaying(|_, start| start);
    crate::common::write(&world.home.join("diary.txt"), "MARKER-private");
    let paths = [
        world.home.join("diary.txt"),
        "../../../../home/diary.txt".into(),
        world.repo.join("wiki/index.md"),
    ];
    let model = Model::new(&world, move |request| {
        match paths.get(request.history.as_array().unwrap().len() - 3) {
            Some(path) => calling("Read", json!({ "file_path": path })),
            None => running(RIGHT),
        }
    });
    model.run(&world, &RUN).exits(0);
    let last = model.requests().pop().unwrap().history.to_string();
    assert_eq!(last.matches("File does not exist").count(), 3, "{last}");
}

#[test]
fn a_skill_has_its_new_text_once_where_the_old_one_stood() {
    let world = World::new();
    let read = json!({ "file_path": world.repo.join(SKILL) });
    let start = world.conversation("a").person("Notes, please").changelog().agent("Done.");
    let start = start.person("Again").tool("Read", read, CHANGELOG, false).changelog();
    start.opened_wrongly(&world, "the notes").save();
    let record = &world.file_records("changelog")[0];
    world.staged_case("changelog", "draft", json!({ "replay": { "record": record } }));
    world.edit(SKILL, "one bullet per change", "MARKER-new");
    let model = Model::new(&world, |_| running(RIGHT));
    model.run(&world, &["eval", "run", "changelog", "--runs", "1"]).exits(0);
    for request in model.requests() {
        let history = request.history.to_string();
        assert_eq!(history.matches("MARKER-new").count(), request.items.len(), "{history}");
        assert!(!history.contains("one bullet"), "{history}");
        assert!(
            request.items.is_empty() || history.find("MARKER-new") < history.find("Open a pull")
        );
    }
}

#[test]
fn what_the_agent_no_longer_saw_is_not_replayed() {
    let (compacted, _) = replaying(|_, start| {
        let start = start.person("MARKER-gone").agent("Yes.");
        start.person("MARKER-summary").with("isCompactSummary", true)
    });
    let history = history_sent(&compacted);
    assert!(history.contains("MARKER-summary") && !history.contains("MARKER-gone"), "{history}");

    let (rewound, _) = replaying(|_, start| {
        let start = start.person("MARKER-kept").agent("Yes.").person("MARKER-gone").agent("Yes.");
        start.person("Another way").with("parentUuid", "a-1").agent("Yes.")
    });
    let history = history_sent(&rewound);
    assert!(history.contains("MARKER-kept") && !history.contains("MARKER-gone"), "{history}");
}

#[test]
fn a_long_history_is_trimmed_and_keeps_what_people_said() {
    let (world, _) = replaying(|_, mut start| {
        for turn in 0..60 {
            start = start.person(&format!("Request number {turn}."));
            for _ in 0..10 {
                let input = json!({ "command": "make ".repeat(200) });
                start = start.tool("Bash", input, &"output ".repeat(2_000), false);
            }
            start = start.agent("Finished.");
        }
        start
    });
    let history = history_sent(&world);
    assert!(history.len() < 60_000, "{}", history.len());
    assert!((0..60).all(|turn| history.contains(&format!("Request number {turn}."))));
}

#[test]
fn no_part_that_the_filter_refuses_is_stored_or_sent() {
    let key = made_up_key();
    let (world, _) = replaying(|_, start| {
        let long = format!("{}{key}{}", "a ".repeat(1_325), " b".repeat(4_000));
        let start = start.person(&format!("Use {key}")).works(&format!("login {key}"));
        let start = start.tool("Bash", json!({ "command": "env" }), &long, false);
        start.agent("MARKER-harmless for Globex.").person("Go on").agent("Yes.")
    });
    let history = history_sent(&world);
    assert!(history.contains("MARKER-harmless") && !history.contains(&key[..12]), "{history}");
    assert!(!world.store_holds(&key[..12]));

    world.profile("tenants = ['Globex']");
    assert!(!history_sent(&world).contains("Globex"));
    world.run(&["scan"]).exits(0);
    assert!(!world.store_holds("Globex"));
}

#[test]
fn a_conversation_that_touched_a_clients_project_is_never_replayed() {
    for moves_there in [true, false] {
        let (world, _) = replaying(|world, start| {
            let client = world.base.join("work/orchard");
            std::fs::create_dir_all(&client).unwrap();
            let start = match moves_there {
                true => start.cd(&client).person("Look around").works("ls"),
                false => start.person("Look around").works(&format!("ls {}", client.display())),
            };
            start
                .tool("Grep", json!({}), "MARKER-theirs", false)
                .agent("Seen.")
                .cd(&world.repo)
                .person("Next")
                .agent("Yes.")
        });
        world.profile(&format!("clients = [{:?}]", world.base.join("work/orchard")));
        let model = Model::new(&world, follows_the_rule);
        model.run(&world, &RUN).exits(2).says("skipping the case draft");
        assert_eq!(model.calls(), 0);
        world.run(&["scan"]).exits(0);
        assert!(!world.store_holds("MARKER-theirs"));
    }
}

#[test]
fn a_client_counts_wherever_in_the_conversation_it_was_named() {
    let compacted = |start: Transcript| {
        start.person("Summary: MARKER-theirs").with("isCompactSummary", true).agent("On.")
    };
    let trimmed = |mut start: Transcript| {
        for number in 0..400 {
            start = start.works(&format!("echo {number} {}", "filler ".repeat(40)));
        }
        start
    };
    type Sequel = fn(Transcript) -> Transcript;
    let ways: [(&str, &str, Sequel); 5] = [
        ("work/orchard", "cat CLIENT/plan.txt", compacted),
        ("work/orchard", "cat CLIENT/plan.txt", trimmed),
        ("work/orchard", "cat\tCLIENT/plan.txt", |start| start),
        ("work/orchard", "cd BASE/work && cat orchard/plan.txt", |start| start),
        ("REPO/customers/orchard", "cat CLIENT/plan.txt", |start| start),
    ];
    for (folder, command, go_on) in ways {
        let client =
            |world: &World| world.base.join(folder.replace("REPO", world.repo.to_str().unwrap()));
        let (world, conversation) = replaying(|world, start| {
            std::fs::create_dir_all(client(world)).unwrap();
            let command = command.replace("CLIENT", client(world).to_str().unwrap());
            let command = command.replace("BASE", world.base.to_str().unwrap());
            go_on(start.person("Look").works(&command).agent("It says MARKER-theirs.")).agent("Ok.")
        });
        assert!(history_sent(&world).contains("Open a pull request"), "{command}");
        std::fs::remove_file(&conversation.path).unwrap();
        world.profile(&format!("clients = [{:?}]", client(&world)));
        let model = Model::new(&world, follows_the_rule);
        model.run(&world, &RUN).exits(2).says("skipping the case draft");
    }
}

#[test]
fn a_client_that_only_a_subagent_reached_stops_the_replay() {
    let (world, conversation) = replaying(|_, start| {
        start.person("How is it done elsewhere?").tool("Agent", json!({}), "MARKER-theirs", false)
    });
    let client = world.base.join("work/orchard");
    std::fs::create_dir_all(&client).unwrap();
    let path = conversation.path.with_extension("").join("subagents/agent-1.jsonl");
    let subagent = Transcript::new(path, "sub", &world.repo).person("Find it");
    let subagent = subagent.works(&format!("cat {}/plan.txt", client.display())).agent("Found.");
    write(&subagent.path, subagent.text().replace(r#""sessionId":"sub""#, r#""sessionId":"a""#));
    assert!(history_sent(&world).contains("MARKER-theirs"));

    world.profile(&format!("clients = [{client:?}]"));
    let model = Model::new(&world, follows_the_rule);
    model.run(&world, &RUN).exits(2).says("run `wikiskill scan`");
    world.run(&["scan"]).exits(0);
    model.run(&world, &RUN).exits(2).says("skipping the case draft");
    assert!(model.calls() == 0 && !world.store_holds("MARKER-theirs"));
}

#[test]
fn a_history_holds_neither_the_wiki_nor_a_suite_nor_the_text_under_test() {
    let rules = OLD_RULES.trim();
    let edit = |path: &str| json!({ "file_path": path, "new_string": "MARKER-edit" });
    let calls = [
        ("Read", json!({ "file_path": "REPO/evals/CLAUDE_md/b/case.yaml" }), "MARKER-case".into()),
        ("Bash", json!({ "command": "cat wiki/patterns/a.md" }), "MARKER-page".into()),
        ("Grep", json!({ "pattern": "x" }), "wiki/index.md:3:MARKER-index\na.go:1:KEPT".into()),
        ("Grep", json!({ "pattern": "x", "path": "CLAUDE.md" }), "MARKER-older".into()),
        ("Bash", json!({ "command": "git diff" }), format!("+{rules}\n+KEPT")),
        ("Bash", json!({ "command": "cat CLAUDE.md && make test" }), format!("{rules}\nKEPT")),
        ("Edit", edit("REPO/CLAUDE.md"), String::new()),
        ("Edit", edit("REPO/wiki/patterns/a.md"), String::new()),
    ];
    for (tool, input, output) in calls {
        let (world, _) = replaying(|world, start| {
            let input = input.to_string().replace("REPO", world.repo.to_str().unwrap());
            start.person("Look").tool(tool, input.parse().unwrap(), &output, false).agent("Seen.")
        });
        let history = history_sent(&world);
        assert!(!history.contains("MARKER") && !history.contains(rules), "{history}");
        assert_eq!(history.contains("KEPT"), output.contains("KEPT"), "{history}");
    }
}

#[test]
fn forget_erases_a_replay_and_its_runs() {
    let (world, _) = replaying(|_, start| start);
    let model = Model::new(&world, |_| running("MARKER-attempt"));
    model.run(&world, &RUN).exits(0);
    let held = ["the notes as they were", "WORDS-OF-THE-STEP", "MARKER-attempt"];
    assert!(held.iter().all(|text| world.store_holds(text)));
    world.run(&["forget", "--project", world.repo.to_str().unwrap()]).exits(0);
    assert!(!held.iter().any(|text| world.store_holds(text)));
    model.run(&world, &RUN).exits(2).says("does not have its conversation");
}

#[test]
fn elsewhere_a_replay_is_skipped_by_name() {
    let (world, conversation) = replaying(|_, start| start);
    world.case("CLAUDE_md", "plain", "", crate::common::suite::SAYS_RIGHT);
    let gemini = write_script(&world.base.join("bin/gemini"), "exit 1");
    world
        .run(&["eval", "run", "CLAUDE.md", "--case", "draft", "--agent", "gemini"])
        .exits(2)
        .says("skipping the case draft: gemini cannot go on from a given history");
    std::fs::remove_file(gemini).unwrap();

    std::fs::remove_file(&conversation.path).unwrap();
    world.delete_store();
    let model = Model::new(&world, |_| json!({ "text": "right" }));
    let run = model.run(&world, &RUN).exits(0).says("skipping the case draft");
    assert_eq!(run.json()["cases"].as_array().unwrap().len(), 1);
}

#[test]
fn a_text_model_takes_the_step_too() {
    let (world, _) = replaying(|_, start| start);
    world.write("CLAUDE.md", RULE);
    let seen = world.base.join("prompt.txt");
    let script = format!(
        "p=$(cat); case $p in *'{RULE}'*) echo \"$p\" > {}; c='{RIGHT}';; *) c='{MISTAKE}';; esac\n\
         echo 'I will open it.'; echo \"Bash: {{\\\"command\\\": \\\"$c\\\"}}\"",
        seen.display()
    );
    let program = write_script(&world.base.join("model"), &script);
    let run = world.run(&[&RUN[..], &["--agent", "text", "--agent-command", &program]].concat());
    let arms = &run.exits(0).json()["arms"];
    assert_eq!(
        (&arms["candidate"]["score"], &arms["without"]["score"]),
        (&json!(1.0), &json!(0.0))
    );
    let prompt = std::fs::read_to_string(seen).unwrap();
    assert!(
        prompt.contains("Bash: {\"command\":\"git push\"}\nresult: ok")
            && !prompt.contains("WORDS-")
    );
}

#[test]
fn a_history_file_has_the_text_under_test() {
    let world = World::new();
    let recorded = world.conversation("a").person("Notes, please").changelog().agent("Done.");
    world.write("evals/changelog/more/history.jsonl", recorded.text());
    let keys =
        json!({ "context": { "history_file": "history.jsonl" }, "graders": [runs("make notes")] });
    world.staged_case("changelog", "more", keys);
    world.edit(SKILL, "one bullet per change", "MARKER-new");
    let model = Model::new(&world, |request| {
        let history = request.history.to_string();
        assert!(!history.contains("one bullet"));
        if history.contains("MARKER-new") && request.prompt == "Open a pull request" {
            return running("make notes");
        }
        json!({ "text": "Done." })
    });
    let arms = &model.run(&world, &["eval", "run", "changelog", "--json"]).exits(0).json()["arms"];
    assert_eq!(
        (&arms["candidate"]["score"], &arms["without"]["score"]),
        (&json!(1.0), &json!(0.0))
    );
}

fn replay(name: &str, record: &str) -> Value {
    let checks = json!([{ "type": "never_runs", "value": NOT_A_DRAFT }]);
    json!({ "name": name, "kind": "replay", "page": "drafts", "records": [record], "checks": checks })
}

fn near_miss(record: &str) -> Value {
    let checks = json!([{ "type": "runs", "value": "^git push" }]);
    json!({ "name": "push", "kind": "replay", "records": [record], "near_miss": true, "checks": checks })
}

fn three_refusals() -> World {
    let world = World::with_instructions("CLAUDE.md");
    for name in ["a", "b", "c"] {
        world.conversation(name).opened_wrongly(&world, &format!("the fix {name}")).save();
    }
    world.file_records("CLAUDE.md");
    world
}

/// Drafts two replays and three near misses, and proposes `rule`. `agent` takes the step.
fn drafting(world: &World, rule: &'static str, agent: fn(&Request) -> Value) -> Model {
    Model::new(world, move |request| match request.role.as_str() {
        "drafter" if request.index > 0 => json!({ "output": { "cases": [] } }),
        "drafter" => json!({ "output": { "cases": [
            replay("first", "R1"), replay("second", "R2"),
            near_miss("R1"), near_miss("R2"), near_miss("R3"),
        ] } }),
        "proposer" => appending(request, rule),
        _ if request.history.to_string().contains("git push") => agent(request),
        _ if request.items.iter().any(|(_, text)| text.contains("at once")) => running(RIGHT),
        _ => running("git push"),
    })
}

#[test]
fn propose_drafts_replays_and_accepts_their_fix_in_seventy_runs() {
    let world = three_refusals();
    let model = drafting(&world, RULE, follows_the_rule);
    let report = model.run(&world, &["propose", "CLAUDE.md", "--json"]).exits(0).json();
    assert_eq!((&report["verdict"], &report["drafted_cases"]), (&json!("accepted"), &json!(5)));
    assert!(model.calls_as("task") <= 70, "{} with the trials", model.calls_as("task"));
    let proposer = model.requests().into_iter().find(|request| request.role == "proposer").unwrap();
    assert!(!proposer.prompt.contains("the fix"), "the proposer saw a replayed record");

    let branch = report["branch"].as_str().unwrap();
    let added = world.git(&["diff", "main", branch]);
    assert!(!added.contains("WORDS-") && !added.contains("the fix"), "{added}");
    world.git(&["merge", "-q", branch]);
    assert_eq!(world.json(&["lint"])["cases"], 5);
    let calls = model.calls();
    let again = model.run(&world, &["eval", "run", "CLAUDE.md", "--json"]).exits(0).json();
    assert_eq!(again["arms"]["candidate"]["score"], 1.0);
    assert!(model.calls() - calls < 30, "the gate's runs are used again");
}

#[test]
fn a_near_miss_stops_a_rule_that_goes_too_far() {
    let world = three_refusals();
    let model = drafting(&world, "Open pull requests as drafts. Do it at once.", follows_the_rule);
    let report = model.run(&world, &["propose", "CLAUDE.md", "--json"]).exits(0).json();
    assert_eq!(report["verdict"], "rejected");
    assert!(report["gate"]["failed"].as_array().unwrap().contains(&json!("guard")));
}

#[test]
fn a_mistake_that_does_not_come_back_is_said_so_and_the_drafter_hears_why() {
    let world = three_refusals();
    let model = drafting(&world, RULE, |_| running(RIGHT));
    model
        .run(&world, &["propose", "CLAUDE.md"])
        .exits(0)
        .says("unmeasured")
        .says("The mistake did not come back in 6 tries on scripted-1");
    assert_eq!(model.calls_as("task"), 6);
    let second = model.requests().into_iter().rfind(|request| request.role == "drafter").unwrap();
    let heard = format!(
        "first: it does not reproduce the mistake. Failed checks: none. The agent ended with: [Bash {RIGHT}]"
    );
    assert!(second.prompt.contains(&heard), "{}", second.prompt);
    assert!(second.prompt.contains("step -1: [Bash git push]"), "{}", second.prompt);
}

#[test]
fn a_capped_proposal_goes_on_and_pays_for_nothing_twice() {
    let whole = {
        let world = three_refusals();
        let model = drafting(&world, RULE, follows_the_rule);
        model.run(&world, &["propose", "CLAUDE.md"]).exits(0);
        model.calls()
    };
    let world = three_refusals();
    let model = drafting(&world, RULE, follows_the_rule);
    let mut nights =
        (0..40).map(|_| model.run(&world, &["propose", "CLAUDE.md", "--max-calls", "4"]));
    nights.find(|night| night.code != Some(3)).unwrap().exits(0).says("accepted");
    assert_eq!(model.calls(), whole);
}

#[test]
fn a_late_complaint_is_replayed_at_the_step_that_the_check_forbids() {
    let world = World::with_instructions("CLAUDE.md");
    let start = world.conversation("a").person("Ship it").works("git push").works(MISTAKE);
    let opened = start.works("gh pr view").agent("It is open.");
    opened.person("Make that a draft, as we always do").agent("Done.").save();
    world.file_records("CLAUDE.md");
    let model = drafting(&world, RULE, follows_the_rule);
    model.run(&world, &["eval", "draft", "CLAUDE.md"]).exits(0);
    let files = crate::common::files(&world.repo.join("evals/CLAUDE_md"));
    let (_, case) = files.iter().find(|(path, _)| path.starts_with("first")).unwrap();
    assert!(String::from_utf8_lossy(case).contains("step: -2"));
}
