//! Which text counts as typed by a person, in each format and from each kind of project.

use serde_json::{Value, json};

use crate::common::model::Model;
use crate::common::transcript::REFUSED;
use crate::common::{Transcript, World, fixture, made_up_key, write};

/// The messages in the sifter's next prompt.
fn heard(world: &World, flags: &[&str]) -> Vec<String> {
    let document = world.json(&[&["maintain", "--dry-run"], flags].concat());
    let prompt = document["sifter"]["prompt"].as_str().unwrap_or_default();
    let lines = prompt.lines().filter(|line| line.starts_with('M'));
    lines.map(|line| line.split_once(' ').unwrap().1.to_owned()).collect()
}

fn queue(chat: Transcript, operation: &str, content: Option<&str>) -> Transcript {
    let chat = chat.line("queue-operation", Value::Null).with("operation", operation);
    chat.with("content", content).with("uuid", Value::Null).with("message", Value::Null)
}

fn attach(chat: Transcript, attachment: Value) -> Transcript {
    chat.line("attachment", Value::Null).with("attachment", attachment)
}

#[test]
fn every_way_of_typing_is_heard_once() {
    let world = World::new();
    let refusal = format!("{REFUSED} To tell you how to proceed, the user said:\nNever push");
    let answers = r#"User has answered your questions: "Which?"="Squash, then tag", "Go?"="Yes". You can now continue."#;
    let mut chat = world.conversation("a").person("Ship it").works("ls");
    chat = queue(queue(chat, "enqueue", Some("Old style aside")), "remove", None);
    chat = queue(queue(chat, "enqueue", Some("New style aside")), "remove", None);
    chat = attach(chat, json!({ "type": "queued_command", "prompt": "New style aside" }));
    chat = queue(queue(chat, "enqueue", Some("Taken back")), "popAll", Some("Taken back"));
    chat = chat.tool("Bash", json!({ "command": "git push" }), &refusal, true);
    chat = chat.tool("AskUserQuestion", json!({}), answers, false).agent("Shipped.");
    chat = queue(queue(chat, "enqueue", Some("Waited its turn")), "dequeue", None);
    chat = queue(chat.person("Waited its turn").agent("Sure?"), "remove", None);
    chat = chat.person("yes please").person("<command-name>/ship</command-name>").agent("Hm.");
    chat.person("[Request interrupted by user]")
        .person("<command-name>/ship</command-name><command-args>to staging</command-args>")
        .save();
    assert_eq!(
        heard(&world, &[]),
        [
            "Ship it",
            "[meanwhile; after Bash: ls] Old style aside",
            "[meanwhile; after Bash: ls] New style aside",
            "[meanwhile; after Bash: ls] Taken back",
            "[refused; after Bash: git push] Never push",
            "[answer; after: Which?] Squash, then tag",
            "[after: Shipped.] Waited its turn",
            "[interrupted; after: Hm.] /ship to staging",
        ]
    );
}

#[test]
fn a_harness_a_hook_an_agent_or_a_script_is_no_person() {
    let world = World::new();
    let mut chat = world.conversation("a").person("The only one").agent("Done.");
    for text in [
        "Stop hook feedback:\nAlways run the tests",
        "Operation stopped by hook: another session is open",
        "Implement the following plan:\n\nAlways do this",
        "<task-notification>Always do this</task-notification>",
        "<teammate-message teammate_id=\"b\">Always do this</teammate-message>",
        "<local-command-stdout>Always do this</local-command-stdout>",
        "This session is being continued from a previous conversation",
    ] {
        chat =
            queue(queue(chat.person(text).agent("Done."), "enqueue", Some(text)), "remove", None);
    }
    chat = chat.person("Injected").with("isMeta", true);
    chat = chat.person("A brief").with("isSidechain", true);
    chat = chat.person("From a peer").with("origin", json!({ "kind": "peer" }));
    let from_peer =
        json!({ "type": "queued_command", "prompt": "Hi all", "origin": { "kind": "peer" } });
    attach(chat, from_peer).save();
    world.conversation("agent-1").person("A subagent's brief").agent("Done.").save();
    let script = world.conversation("b").person("Always do this").with("entrypoint", "sdk-cli");
    let script = queue(queue(script.works("ls"), "enqueue", Some("And this")), "remove", None);
    script.person("No, always do that").with("entrypoint", "sdk-cli").save();
    assert_eq!(heard(&world, &[]), ["The only one"]);
}

#[test]
fn codex_is_heard_unless_a_script_ran_it() {
    for (source, expected) in [("cli", 2), ("vscode", 2), ("exec", 0)] {
        let world = World::new();
        let answers = json!({ "answers": { "merge": { "answers": ["Always squash"] } } });
        let items = [
            json!({ "type": "message", "role": "user", "content": [{ "text": "Ship it" }] }),
            json!({ "type": "function_call", "name": "request_user_input", "call_id": "1" }),
            json!({ "type": "function_call_output", "call_id": "1", "output": answers.to_string() }),
        ];
        let meta = json!({ "id": "t", "cwd": world.repo, "source": source });
        let mut text = format!("{}\n", json!({ "type": "session_meta", "payload": meta }));
        for item in items {
            text += &format!("{}\n", json!({ "type": "response_item", "payload": item }));
        }
        write(&world.home.join(".codex/sessions/rollout.jsonl"), text);
        let all = ["Ship it", "[answer; after: question merge] Always squash"];
        assert_eq!(heard(&world, &[]), all[..expected]);
    }
}

#[test]
fn gemini_and_opencode_are_heard() {
    for (format, capture) in [
        ("gemini", "captures/gemini/session-skill-and-failure.jsonl"),
        ("opencode", "captures/opencode/export-skill-and-failure.json"),
    ] {
        let world = World::new();
        let text = std::fs::read_to_string(fixture(capture)).unwrap();
        let path = world.base.join(capture);
        write(&path, text.replace("/home/dev2/shop", world.repo.to_str().unwrap()));
        write(&path.with_file_name(".project_root"), world.repo.to_str().unwrap());
        let heard = heard(&world, &["--source", &format!("{format}={}", path.display())]);
        assert!(
            heard.len() == 1 && heard[0].contains("Write the release notes"),
            "{format}: {heard:?}"
        );
    }
}

#[test]
fn a_key_or_a_tenant_refuses_its_message_and_no_other() {
    let world = World::new();
    world.profile("tenants = ['zorbanix']");
    let padding = "and so on ".repeat(300);
    let chat = world.conversation("a").person(&format!("{padding} {} {padding}", made_up_key()));
    let chat = chat.agent("Done.").person("Bill Zorbanix for it");
    chat.agent(&format!("It is {}", made_up_key())).person("Never print those").save();
    assert_eq!(heard(&world, &[]), ["Never print those"]);
    world.run(&["scan"]).exits(0).says("2 typed messages refused");
    assert!(!world.store_holds(&made_up_key()) && !world.store_holds("Zorbanix"));
}

#[test]
fn another_project_is_heard_once_admitted_and_only_where_our_items_matter() {
    let world = World::new();
    let shop = world.base.join("work/shop");
    std::fs::create_dir_all(&shop).unwrap();
    let listing = json!({ "type": "skill_listing", "names": ["changelog"] });
    world.conversation_in("bare", &shop).person("Nothing on offer").agent("Done.").save();
    let offered = world.conversation_in("offered", &shop).person("On offer");
    attach(offered, listing).agent("Done.").save();
    let used = world.conversation_in("used", &shop).on("2026-02-01").person("In use");
    used.changelog().agent("Done.").save();
    assert_eq!(world.json(&["scan"])["messages"]["held"], 2);
    assert!(heard(&world, &[]).is_empty());
    let all = ["On offer", "[used changelog] In use"];
    for (list, expected) in [("own", &all[..]), ("clients", &all[1..]), ("skip", &[])] {
        world.profile(&format!("{list} = [{shop:?}]"));
        world.json(&["scan"]);
        assert_eq!(heard(&world, &[]), expected, "{list}");
    }
}

#[test]
fn a_folder_that_stops_being_ours_takes_its_messages_along() {
    let world = World::new();
    world.conversation_in("a", "/srv/old").person("From the old checkout").save();
    world.profile(&format!("[copies]\n{:?} = ['/srv/old']", world.repo));
    world.json(&["scan"]);
    assert_eq!(heard(&world, &[]), ["From the old checkout"]);
    world.profile("");
    world.json(&["scan"]);
    assert!(heard(&world, &[]).is_empty());
}

#[test]
fn growth_a_fork_and_a_new_reader_pay_for_no_message_twice() {
    let world = World::new();
    let model = Model::filing(&world, "a-lesson");
    let mut chat = world.conversation("a");
    for number in 0..5 {
        chat = chat.person(&format!("Request {number}")).agent(&format!("Reply {number}")).save();
        model.run(&world, &["maintain"]).exits(0);
    }
    chat.fork("b").person("In the fork").save();
    let store = rusqlite::Connection::open(world.repo.join(".git/wikiskill/store.sqlite")).unwrap();
    store.execute("UPDATE settings SET value = '1' WHERE key = 'readers'", []).unwrap();
    assert_eq!(model.run(&world, &["maintain", "--json"]).exits(0).json()["files"], 2);
    let sent: Vec<_> = model.sifter_requests().iter().flat_map(|sent| sent.messages()).collect();
    assert_eq!(sent.len(), 6, "{sent:?}");
    assert_eq!(sent[4].1, "[after: Reply 3] Request 4");
}

#[test]
fn a_store_from_before_messages_gains_them_and_no_count_doubles() {
    let world = World::new();
    world.conversation("a").wrong_flag().save();
    world.conversation("b").wrong_flag().save();
    let model = Model::filing(&world, "a-lesson");
    model.run(&world, &["maintain"]).exits(0);
    let store = rusqlite::Connection::open(world.repo.join(".git/wikiskill/store.sqlite")).unwrap();
    let downgrade = "
        DELETE FROM records WHERE signal = 'message'; DELETE FROM settings WHERE key = 'readers';
        DROP INDEX memos_by_record; ALTER TABLE memos DROP COLUMN record; DROP TABLE reached;
        DROP TABLE messages; DROP TABLE topics; DROP TABLE placements; PRAGMA user_version = 3";
    store.execute_batch(downgrade).unwrap();
    let scan = world.json(&["scan"]);
    assert_eq!(scan["messages"]["new"], 2);
    assert!(scan["records"]["new"] == 0 && scan["tool_calls"] == 0, "{scan}");
    model.run(&world, &["maintain"]).exits(0);
    assert_eq!(model.calls(), 1);
    assert_eq!(world.page("a-lesson")["count"], 2);
}

#[test]
fn a_later_skip_covers_a_conversation_that_reached_in_and_whose_transcript_is_gone() {
    let world = World::new();
    let diary = world.home.join("diary");
    std::fs::create_dir_all(&diary).unwrap();
    let read = json!({ "command": format!("cat {}/today", diary.display()) });
    let chat =
        world.conversation("a").person("Look at my plans").tool("Bash", read, "Plans", false);
    chat.agent("Done.").person("No, not like that").save();
    world.run(&["scan"]).exits(0);
    assert_eq!(heard(&world, &[]).len(), 2);
    std::fs::remove_dir_all(world.home.join(".claude/projects")).unwrap();
    world.profile("skip = ['~/diary']");
    assert_eq!(heard(&world, &[]), [""; 0]);
}
