use serde_json::{Value, json};

use crate::common::model::{Model, answer, dismissal, page};
use crate::common::{World, write};

fn with_wrong_flags(conversations: std::ops::Range<usize>, world: &World) {
    conversations
        .for_each(|number| drop(world.conversation(&format!("c{number}")).wrong_flag().save()));
}

#[test]
fn writes_a_page_an_index_and_a_log() {
    let world = World::new();
    with_wrong_flags(0..2, &world);
    world.conversation("good").person("Notes").changelog().agent("Done.").save();
    world.conversation("bad").on("2026-03-04").corrected("No, breaking changes go first").save();
    insta::assert_snapshot!(world.prompt(), @r###"
    wikiskill task: find the causes in these records, and update the wiki.

    <item name="changelog" kind="skill">
    ---
    name: changelog
    description: Writes a changelog entry. Use when the user asks for release notes.
    ---
    Start with "## Unreleased" and write one bullet per change.
    </item>

    <group conversations="2" failure="bump: error: unexpected argument '--minor' found">
    <record id="R1" signal="misuse" model="scripted-1">
    person: Cut a release
    Bash: bump --minor
    failed: Exit code 2
        error: unexpected argument '--minor' found
    Bash: bump minor
    agent: Released.
    </record>
    <record id="R2" signal="misuse" model="scripted-1">
    person: Cut a release
    Bash: bump --minor
    failed: Exit code 2
        error: unexpected argument '--minor' found
    Bash: bump minor
    agent: Released.
    </record>
    </group>

    <record id="R3" signal="correction" model="scripted-1" items="changelog (ours)">
    person: Write release notes
    Skill: {"skill":"changelog"}
    agent: Here they are.
    person: No, breaking changes go first
    agent: Changed.
    </record>

    <contrast>
    <record id="R4" signal="passing" model="scripted-1" items="changelog (ours)">
    person: Notes
    Skill: {"skill":"changelog"}
    agent: Done.
    </record>
    </contrast>

    Put each of the 3 failing records above on a page or dismiss it. Records that teach different rules go on different pages. Start a new page's `summary` with the general rule, and copy any command, name or pattern in it exactly.
    "###);
    insta::assert_snapshot!(Model::filing(&world, "a-lesson").run(&world, &["maintain"]), @r###"
    Read 4 files: 6 tool calls, 2 failed; 3 new records.
    Sifted 5 typed messages: 0 may teach something.
       created wiki/patterns/a-lesson.md
    1 page created (2 model calls, $0.01). Review and commit wiki/.
    [exit 0]
    "###);
    insta::assert_snapshot!(world.read("wiki/patterns/a-lesson.md"), @r###"
    ---
    title: About a-lesson
    summary: Something goes wrong. Do it the other way.
    kind: failure-mode
    status: active
    skills: [changelog]
    count: 3
    reviewed: 3
    first_seen: 2026-03-01
    last_seen: 2026-03-04
    models: [scripted-1]
    signatures:
      - "1646adc62008d203"
      - "349d2a0f92892419"
    evidence:
      - session:447f28cedb8364c1 2026-03-01
      - session:b8db70f434c665f4 2026-03-01
      - session:5e54bc8be03815ae 2026-03-04
    ---

    ## Problem

    It goes wrong.

    ## Fix

    Do it the other way.
    "###);
    assert!(world.read("wiki/index.md").contains(
        "- [About a-lesson](patterns/a-lesson.md) (seen 3; changelog): Something goes wrong."
    ));
    assert!(world.read("wiki/logs.md").contains(
        "- read: 4 sources (claude), 3 new records, 0 refused\n- created: [a-lesson](patterns/a-lesson.md)\n"
    ));
    world.run(&["lint"]).exits(0);
}

#[test]
fn two_hundred_conversations_cost_one_call_and_the_next_costs_none() {
    let world = World::new();
    let model = Model::filing(&world, "wrong-flag");
    with_wrong_flags(0..200, &world);
    model.run(&world, &["maintain", "--drain"]).exits(0);
    assert_eq!((model.calls(), world.page("wrong-flag")["count"].take()), (1, json!(200)));
    assert!(model.requests()[0].prompt.len() < 3_000);
    with_wrong_flags(200..201, &world);
    model.run(&world, &["maintain", "--drain"]).exits(0);
    assert_eq!((model.calls(), world.page("wrong-flag")["count"].take()), (1, json!(201)));
}

#[test]
fn a_failure_waits_for_its_second_conversation() {
    let world = World::new();
    let model = Model::filing(&world, "wrong-flag");
    world
        .conversation("a")
        .wrong_flag()
        .wrong_flag()
        .person("Notes")
        .changelog()
        .agent("Done.")
        .save();
    model.run(&world, &["maintain"]).exits(0).says("2 seen too seldom so far");
    assert!(model.calls() == 0 && world.wiki().is_empty());
}

#[test]
fn a_doubled_page_goes_back_to_the_maintainer_once() {
    let world = World::new();
    let model = Model::filing(&world, "wrong-flag");
    for (conversations, calls) in [(2, 1), (6, 1), (7, 2), (13, 2)] {
        with_wrong_flags(0..conversations, &world);
        model.run(&world, &["maintain", "--drain"]).exits(0);
        assert_eq!(model.calls(), calls, "at {conversations}");
    }
    assert!(
        model.requests()[1].prompt.contains("<group review=\"wrong-flag\">")
            && model.requests()[1].prompt.contains("<page slug=\"wrong-flag\"")
    );
    world.delete_store();
    assert_eq!(world.prompt(), "");
}

#[test]
fn a_dismissed_group_is_quiet_on_every_clone_until_it_has_doubled() {
    let world = World::new();
    let model = Model::new(&world, dismissal);
    for (conversations, calls) in [(2, 1), (3, 1), (4, 2)] {
        with_wrong_flags(0..conversations, &world);
        model.run(&world, &["maintain", "--drain"]).exits(0);
        assert_eq!(model.calls(), calls, "at {conversations}");
        world.delete_store();
    }
}

#[test]
fn of_a_mixed_group_only_the_examples_attach() {
    let world = World::new();
    with_wrong_flags(0..6, &world);
    let model = Model::new(&world, |request| {
        let mut page = page("one-cause", &request.ids());
        page["mixed"] = true.into();
        answer(vec![page])
    });
    let report = model.run(&world, &["maintain", "--json"]).exits(0).json();
    assert_eq!(
        (&world.page("one-cause")["count"], &report["records"]["waiting"]),
        (&json!(2), &json!(4))
    );
    assert!(
        !world
            .read("wiki/patterns/one-cause.md")
            .contains(report["ranking"][0]["signature"].as_str().unwrap())
    );
}

#[test]
fn the_prompt_is_bounded_and_the_rest_is_counted() {
    let world = World::new();
    for number in 0..200 {
        let chat = world.conversation(&format!("c{number}")).person(&"Do it. ".repeat(300));
        let chat = if number < 2 {
            chat.fails("deploy", &format!("error: out of quota\n{}", "noise ".repeat(200_000)))
        } else {
            chat
        };
        chat.changelog()
            .agent(&"Done. ".repeat(300))
            .person(&format!("No, {}", format!("way {number} ").repeat(200)))
            .save();
    }
    let model = Model::filing(&world, "a-lesson");
    let report = model.run(&world, &["maintain", "--json"]).exits(0).json();
    assert!(model.calls() == 1 && model.requests()[0].prompt.len() < 8 * 15_000);
    assert_eq!(
        report["explained"].as_u64().unwrap() + report["records"]["waiting"].as_u64().unwrap(),
        202
    );
    assert_eq!(
        model.run(&world, &["maintain", "--drain", "--max-calls", "2", "--json"]).exits(0).json()["halted"],
        "cap"
    );
    assert_eq!(
        model.run(&world, &["maintain", "--drain", "--max-cost", "0.01", "--json"]).exits(0).json()
            ["spent"]["calls"],
        1
    );
    model.run(&world, &["maintain", "--drain"]).exits(0);
    assert_eq!(world.page("a-lesson")["count"], 200);
}

#[test]
fn a_trial_run_and_bad_answers_consume_nothing() {
    let world = World::new();
    with_wrong_flags(0..2, &world);
    let prompt = world.prompt();
    assert_eq!(world.json(&["scan"])["files"], 2, "a dry run moved the watermark");
    let ids = ["R1".to_owned()];
    let bad: [(Value, &str); 8] = [
        (json!({ "outage": "429 Too Many Requests" }), "429"),
        (json!({ "text": "These records show a wrong flag." }), "not a JSON object"),
        (json!({ "text": "{\"pages\": [{\"slug\": \"wrong-fl" }), "cut off"),
        (answer(vec![]), "no failing record"),
        (answer(vec![page("../../escape", &ids)]), "a slug is"),
        (answer(vec![page("bad", &["R7".into()])]), "`R7` is not the id"),
        (
            answer(vec![json!({ "slug": "new", "records": ids, "title": " ", "body": "b" })]),
            "blank: `kind`, `title`, `summary`",
        ),
        (
            answer(vec![{
                let mut page = page("a", &ids);
                page["defect"] = "team/skills#4".into();
                page
            }]),
            "`defect` must",
        ),
    ];
    for (reply, reason) in bad {
        let calls = if reply["outage"].is_null() { 2 } else { 5 };
        let model = Model::new(&world, move |_| reply.clone());
        model.run(&world, &["maintain", "--retry-parked"]).exits(3).says(reason);
        assert!(
            model.calls() == calls && world.wiki().is_empty() && world.prompt() == prompt,
            "{reason}"
        );
        assert_eq!(model.requests()[0].prompt, prompt);
    }
}

#[test]
fn slips_that_have_one_meaning_cost_no_retry() {
    let world = World::new();
    with_wrong_flags(0..2, &world);
    let model = Model::new(&world, |request| {
        let mut reply = answer(vec![page("'wrong-flag'", &request.ids())]);
        reply["output"]["pages"][0]["skills"] =
            json!(["`changelog`", "checks its flags first", ""]);
        reply["output"]["dismissed"] = json!([{ "record": "R1", "reason": "noise" }]);
        reply
    });
    model.run(&world, &["maintain"]).exits(0);
    let page = world.page("wrong-flag");
    assert_eq!(
        (&page["count"], &page["skills"], model.calls()),
        (&json!(2), &json!(["changelog"]), 1)
    );
}

#[test]
fn the_retry_is_told_what_was_wrong() {
    let world = World::new();
    with_wrong_flags(0..2, &world);
    let model = Model::new(&world, |request| match request.index {
        0 => answer(vec![page("Bad Slug", &request.ids())]),
        _ => {
            json!({ "text": format!("Here it is:\n```json\n{}\n```", answer(vec![page("good", &request.ids())])["output"]) })
        }
    });
    model.run(&world, &["maintain"]).exits(0).says("created wiki/patterns/good.md");
    assert!(model.requests()[1].prompt.contains("<errors>\n- page `Bad Slug`: a slug is"));
}

#[test]
fn a_record_that_keeps_spoiling_answers_is_parked_and_the_rest_goes_through() {
    let world = World::new();
    for (number, objection) in ["No, one", "No, poison", "No, three"].iter().enumerate() {
        world.conversation(&number.to_string()).corrected(objection).save();
    }
    let model = Model::new(&world, |request| match request.prompt.contains("poison") {
        true => json!({ "text": "I would rather not." }),
        false => answer(vec![page("a-lesson", &request.ids())]),
    });
    assert!((0..8).any(|_| model.run(&world, &["maintain", "--drain"]).code == Some(0)));
    assert_eq!(
        (&world.page("a-lesson")["count"], &world.json(&["scan"])["records"]["parked"]),
        (&json!(2), &json!(1))
    );
}

#[test]
fn discarded_edits_and_another_branch_are_restored_with_no_call() {
    let world = World::new();
    let model = Model::new(&world, |request| match request.index {
        0 => answer(vec![page("a-lesson", &request.ids())]),
        _ => answer(vec![
            json!({ "slug": "a-lesson", "records": request.ids(), "edits": [{ "op": "insert_after", "target": "It goes wrong.", "content": "Often." }] }),
        ]),
    });
    for name in ["a", "b"] {
        world.conversation(name).corrected("No, the other way").save();
        model.run(&world, &["maintain"]).exits(0);
    }
    let written = world.read("wiki/patterns/a-lesson.md");
    assert!(written.contains("It goes wrong.\nOften.\n"));
    world.git(&["clean", "-qfd"]);
    model.run(&world, &["maintain"]).exits(0);
    assert_eq!(world.read("wiki/patterns/a-lesson.md"), written);
    world.git(&["switch", "-qc", "wiki"]);
    world.commit("Add the wiki");
    world.git(&["switch", "-q", "main"]);
    model.run(&world, &["maintain"]).exits(0);
    assert_eq!((world.read("wiki/patterns/a-lesson.md"), model.calls()), (written, 2));
}

#[test]
fn a_persons_words_keys_and_line_ends_survive() {
    let world = World::new();
    let model = Model::filing(&world, "wrong-flag");
    with_wrong_flags(0..2, &world);
    model.run(&world, &["maintain"]).exits(0);
    let path = "wiki/patterns/wrong-flag.md";
    world.edit(
        path,
        "kind: failure-mode\n",
        "Kind: Failure Mode\n# why we care\nowner: 'docs team'\n",
    );
    world.edit(path, "title: About wrong-flag", "title: Mine: é");
    world.write(
        path,
        format!("\u{feff}{}\nMy own words.\n", world.read(path)).replace('\n', "\r\n"),
    );
    let edited = world.read(path);
    with_wrong_flags(2..3, &world);
    world.run(&["note", "It goes wrong in CI too"]).exits(0);
    model.run(&world, &["maintain"]).exits(0);
    let after = world.read(path);
    assert!(
        edited.split_inclusive('\n').filter(|line| !after.contains(line)).all(|line| [
            "count",
            "reviewed",
            "last_seen"
        ]
        .iter()
        .any(|key| line.starts_with(key)))
    );
    assert!(after.contains("count: 4\r\n") && !after.replace("\r\n", "").contains('\n'), "{after}");
    world.run(&["lint"]).exits(0);
}

#[test]
fn a_page_that_is_edited_during_the_call_keeps_the_edit() {
    let world = World::new();
    world.run(&["note", "First"]).exits(0);
    Model::filing(&world, "a-lesson").run(&world, &["maintain"]).exits(0);
    world.run(&["note", "Second"]).exits(0);
    let path = world.repo.join("wiki/patterns/a-lesson.md");
    let model = Model::new(&world, move |request| {
        write(&path, std::fs::read_to_string(&path).unwrap() + "Typed meanwhile.\n");
        answer(vec![page("a-lesson", &request.ids())])
    });
    model.run(&world, &["maintain"]).exits(0);
    let page = world.page("a-lesson");
    assert!(page["body"].as_str().unwrap().contains("Typed meanwhile.") && page["count"] == 2);
}

#[test]
fn a_newer_record_reopens_a_retired_page_unless_it_was_merged() {
    let world = World::new();
    with_wrong_flags(0..2, &world);
    Model::filing(&world, "wrong-flag").run(&world, &["maintain"]).exits(0);
    let path = "wiki/patterns/wrong-flag.md";
    world.edit(path, "status: active", "status: retired\nretired_at: 2026-04-01");
    world.conversation("older").on("2026-03-20").wrong_flag().save();
    assert_eq!(world.json(&["maintain"])["pages"]["reopened"], json!([]));
    assert!(!world.read("wiki/index.md").contains("wrong-flag"));
    world.conversation("newer").on("2026-04-02").wrong_flag().save();
    assert_eq!(world.json(&["maintain"])["pages"]["reopened"], json!(["wrong-flag"]));

    world.write(
        "wiki/patterns/flags.md",
        "---\ntitle: Flags\nsummary: All of them.\nkind: strategy\n---\nBy a person.\n",
    );
    world.edit(path, "status: active", "status: retired\nmerged_into: flags");
    world.conversation("newest").on("2026-05-01").wrong_flag().save();
    Model::new(&world, dismissal).run(&world, &["maintain"]).exits(0);
    assert_eq!(
        (&world.page("wrong-flag")["status"], &world.page("flags")["count"]),
        (&json!("retired"), &json!(5))
    );
}

#[test]
fn our_own_calls_are_not_read_back() {
    let world = World::new();
    world.run(&["note", "A lesson"]).exits(0);
    let model = Model::filing(&world, "a-lesson");
    model.run(&world, &["maintain"]).exits(0);
    let call = &model.requests()[0];
    world.profile("own = ['/']");
    world.conversation_in("by-folder", &call.folder).corrected("No, ours").save();
    world.conversation("by-prompt").person(&call.prompt).wrong_flag().corrected("No, ours").save();
    let scan = world.json(&["scan"]);
    assert_eq!(
        (&scan["tool_calls"], &scan["records"]["new"], &scan["problems"]),
        (&json!(0), &json!(0), &json!([]))
    );
}

#[test]
fn without_an_agent_it_still_applies_recurrences_and_ranks() {
    let world = World::new();
    with_wrong_flags(0..2, &world);
    Model::filing(&world, "wrong-flag").run(&world, &["maintain"]).exits(0);
    world.conversation("later").wrong_flag().corrected("No, breaking changes go first").save();
    insta::assert_snapshot!(world.run(&["maintain"]), @r###"
    Read 1 file: 3 tool calls, 1 failed; 2 new records.
       updated wiki/patterns/wrong-flag.md
    1 page updated (no model calls). Review and commit wiki/.

    What keeps going wrong (`wikiskill show ID` opens one)
      id        seen  signal      items      what
      d6e032d6  1     correction  changelog  No, breaking changes go first

    1 record waiting: 1 ready for the maintainer.
    3 typed messages waiting for the sifter.
    error: no agent is installed
     hint: install Claude Code (`npm install -g @anthropic-ai/claude-code`), Codex, Gemini CLI or OpenCode and log in, or name any model CLI with `--agent text --agent-command 'PROG ARGS'`
    [exit 2]
    "###);
    assert_eq!(world.page("wrong-flag")["count"], 3);
}

#[test]
fn a_run_with_nothing_to_do_still_notices_each_kind_of_change() {
    let world = World::new();
    let model = Model::filing(&world, "wrong-flag");
    with_wrong_flags(0..2, &world);
    world.conversation("lone").wrong("--lone").save();
    world.conversation_in("far", "/elsewhere").corrected("No, the other way").save();
    let maintain = || model.run(&world, &["--json", "maintain"]).exits(0).json();
    let settle = || {
        let [_, first, second] = [(); 3].map(|()| maintain());
        assert!(
            first == second && first["ranking"] == world.json(&["scan"])["ranking"],
            "{first} {second}"
        );
    };
    let changes: [(&dyn Fn(), &str); 4] = [
        (&|| with_wrong_flags(2..3, &world), "/pages/updated/0"),
        (&|| drop(world.git(&["clean", "-qfd"])), "/pages/restored/0"),
        (&|| drop(world.run(&["note", "A lesson"])), "/pages/updated/0"),
        (&|| world.profile("own = ['/elsewhere']"), "/pages/updated/0"),
    ];
    for (change, sign) in changes {
        settle();
        change();
        assert!(maintain().pointer(sign).is_some(), "{sign}");
    }
    settle();
    world.edit("wiki/patterns/wrong-flag.md", "title: About", "title: On");
    maintain();
    assert!(world.read("wiki/index.md").contains("[On wrong-flag]"));
}
