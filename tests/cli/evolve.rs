use serde_json::{Value, json};

use crate::common::github::GitHub;
use crate::common::model::{Model, Request, answer, page};
use crate::common::suite::{SAYS_RIGHT, SKILL, appending, obedient};
use crate::common::{CHANGELOG, World, eventually};

/// Each task asks for the colour of a fruit, a van or a bird, and the skill must learn each kind.
fn world_with_tasks() -> World {
    let world = World::new();
    let task = |number: usize| {
        let (kind, split) =
            (["fruit", "van", "bird"][number % 3], ["train", "validation", "test"][number / 9]);
        format!(
            "{}\n",
            json!({ "prompt": format!("What colour is {split} item {number}, a {kind}"), "expected": format!("{kind}-coloured"), "split": split })
        )
    };
    world.write("tasks.jsonl", (0..27).map(task).collect::<String>());
    world
}

/// Scripted: an idle first idea, a better one once it has seen that fail, then a refinement.
fn learner(request: &Request) -> Value {
    let kind = request.prompt.rsplit(' ').next().unwrap();
    let item = request.prompt.split("</item>").next().unwrap();
    match request.role.as_str() {
        "maintainer" => answer(vec![page("colours", &request.ids())]),
        "proposer" if item.contains("Knows: fruit") => appending(request, "Knows: van bird"),
        "proposer" if request.prompt.contains("+Be careful.") => appending(request, "Knows: fruit"),
        "proposer" => appending(request, "Be careful."),
        _ if request.item("changelog").is_some_and(|text| text.contains(kind)) => {
            json!({ "text": format!("Let me think.\nAnswer: `{kind}-coloured`"), "cost_usd": 0.001 })
        }
        _ => json!({ "text": "grey", "cost_usd": 0.001 }),
    }
}

const EVOLVE: [&str; 7] =
    ["evolve", "changelog", "--tasks", "tasks.jsonl", "--max-calls", "2000", "--json"];

fn verdicts(arm: &Value) -> Vec<&str> {
    arm["iterations"]
        .as_array()
        .unwrap()
        .iter()
        .map(|iteration| iteration["verdict"].as_str().unwrap())
        .collect()
}

#[test]
fn a_rejection_an_acceptance_and_a_refinement() {
    let world = world_with_tasks();
    let before = world.checkout_state();
    let model = Model::new(&world, |request| {
        let seen: String = crate::common::files(&request.folder)
            .into_values()
            .map(|bytes| String::from_utf8(bytes).unwrap())
            .collect();
        let seen = seen + &request.prompt;
        if request.role == "task" {
            assert!(!seen.contains("colours"), "a run saw the wiki");
        } else {
            assert!(!seen.contains("validation item") && !seen.contains("test item"));
        }
        learner(request)
    });
    let report = model.run(&world, &EVOLVE).exits(0).json();
    let evolved = &report["arms"][1];
    assert_eq!(
        (verdicts(evolved), &evolved["stopped_at"]),
        (vec!["rejected", "accepted", "accepted"], &json!("full-marks"))
    );
    assert_eq!(
        (&evolved["test"]["gain"], &evolved["test"]["interval"], world.checkout_state()),
        (&json!(1.0), &json!([1.0, 1.0]), before)
    );

    let requests = model.requests();
    let first_test =
        requests.iter().position(|request| request.prompt.contains("test item")).unwrap();
    assert!(
        requests[first_test..].iter().all(|request| request.prompt.contains("test item")),
        "the test split comes last"
    );
    assert!(
        requests.iter().filter(|request| request.role == "maintainer").all(|request| request
            .prompt
            .matches("signal=\"failed-task\"")
            .count()
            <= 5)
    );
    assert_eq!(
        requests
            .iter()
            .find(|request| request.role == "proposer")
            .unwrap()
            .prompt
            .matches("\ncorrection: the right answer is: ")
            .count(),
        9
    );

    world.git(&["merge", "-q", report["branch"].as_str().unwrap()]);
    assert_eq!(
        world.read("skills/changelog/SKILL.md"),
        format!("{CHANGELOG}Knows: fruit\nKnows: van bird\n")
    );
    assert!(
        world.read("wiki/skill-impact.md").contains("| rejected |")
            && world.git(&["log", "-2", "--format=%b"]).contains("From: colours")
    );
    world.run(&["lint"]).exits(0);
    assert_eq!(world.json(&["scan"])["records"]["waiting"], 0, "training runs are not use");
}

#[test]
fn compare_runs_an_arm_that_has_no_memory() {
    let world = world_with_tasks();
    let model = Model::new(&world, learner);
    let report = model
        .run(
            &world,
            &[&EVOLVE[..], &["--compare", "--iterations", "3", "--gate", "strict"]].concat(),
        )
        .exits(0)
        .json();
    let scores: Vec<Value> = report["arms"]
        .as_array()
        .unwrap()
        .iter()
        .map(|arm| json!([arm["arm"], arm["test"]["success"]]))
        .collect();
    assert_eq!(scores, [json!(["current", 0.0]), json!(["traces", 0.0]), json!(["wiki", 1.0])]);
    assert_eq!(verdicts(&report["arms"][1]), ["rejected"; 3]);
}

#[test]
fn compare_charges_shared_runs_to_both_arms() {
    for gate in ["strict", "sequential"] {
        let world = world_with_tasks();
        let model = Model::new(&world, |request| match request.role.as_str() {
            "proposer" => appending(request, "Knows: fruit"),
            _ => learner(request),
        });
        let flags = ["--compare", "--iterations", "1", "--gate", gate];
        let report = model.run(&world, &[&EVOLVE[..], &flags].concat()).exits(0).json();
        let traces = report["arms"][1]["spent"]["calls"].as_u64().unwrap();
        let wiki = report["arms"][2]["spent"]["calls"].as_u64().unwrap();
        assert_eq!(wiki, traces + 1, "they differ only by the maintainer's call");
        let mut paid = model.requests();
        paid.retain(|request| !request.prompt.contains("test item"));
        assert_eq!(paid.len() as u64, wiki + 1, "the second arm paid only for its proposer");
        assert_eq!(report["arms"][1]["diff"], report["diff"]);
        let in_words = [&EVOLVE[..6], &flags].concat();
        model.run(&world, &in_words).exits(0).says("One run cannot rank the arms");
    }
}

#[test]
fn a_correction_that_cases_share_is_explained_once_and_kept_word_for_word() {
    let world = World::with_suite("a b", "");
    let rule = "A tag is named `kite.<module>.<number>`.";
    for (name, outcome) in [("c", rule), ("d", rule), ("e", rule), ("f", "v12-only")] {
        let frontmatter = format!("tags: [train]\nexpected_outcome: '{outcome}'");
        world.case("changelog", name, &frontmatter, SAYS_RIGHT);
    }
    world.commit("Add training cases");
    let model = Model::new(&world, |request| match request.role.as_str() {
        "maintainer" => answer(vec![page("tags", &["R1".into()]), page("odd", &["R3".into()])]),
        "proposer" => appending(request, "Be careful."),
        _ => obedient(request),
    });
    let arguments = ["evolve", "changelog", "--iterations", "1", "--json"];
    let report = model.run(&world, &arguments).exits(0).json();
    world.git(&["merge", "-q", report["branch"].as_str().unwrap()]);
    assert_eq!(world.page("tags")["count"], 3);
    assert!(world.read("wiki/patterns/tags.md").contains(rule));
    assert!(!world.read("wiki/patterns/odd.md").contains("v12-only"), "it may be one answer");
    let asked = model.requests().into_iter().find(|request| request.role == "proposer").unwrap();
    assert!(asked.prompt.contains("3 cases failed like this"));
    assert!(asked.prompt.contains(&format!("agent (wrong): wrong\ncorrection: {rule}")));
    world.run(&["lint"]).exits(0);
}

#[test]
fn a_failure_is_explained_again_only_if_it_outlives_its_fix() {
    let world = World::with_suite("a b", "");
    for (name, outcome) in [("c", "Tags"), ("d", "Tags"), ("e", "Flags")] {
        let frontmatter = format!("tags: [train]\nexpected_outcome: {outcome} are short");
        world.case("changelog", name, &frontmatter, SAYS_RIGHT);
    }
    world.commit("Add training cases");
    let model = Model::new(&world, |request| match (request.role.as_str(), request.index) {
        ("maintainer", 0) => {
            answer(vec![page("tags", &["R1".into()]), page("flags", &["R3".into()])])
        }
        ("maintainer", _) => answer(vec![page("tags", &request.ids())]),
        ("proposer", 0) => appending(request, "Knows: a"),
        ("proposer", _) => appending(request, "Be careful."),
        _ => obedient(request),
    });
    model.run(&world, &["evolve", "changelog", "--iterations", "3", "--gate", "strict"]).exits(0);
    let mut asked = model.requests();
    asked.retain(|request| request.role == "maintainer");
    let again = asked[1].records();
    assert_eq!((asked.len(), again.len()), (2, 2));
    assert!(again.iter().all(|(_, text)| text.contains("Tags are short")));
}

#[test]
fn shared_corrections_are_tried_together_and_after_a_failure_one_by_one() {
    let world = World::with_suite("a b", "");
    for (name, outcome) in [("c", "Tags"), ("d", "Tags"), ("e", "Flags"), ("f", "Flags")] {
        let frontmatter = format!("tags: [train]\nexpected_outcome: {outcome} are short");
        world.case("changelog", name, &frontmatter, SAYS_RIGHT);
    }
    world.commit("Add training cases");
    let model = Model::new(&world, |request| match request.role.as_str() {
        "maintainer" => answer(vec![page("one", &["R1".into()]), page("two", &["R3".into()])]),
        "proposer" => appending(request, "Be careful."),
        _ => obedient(request),
    });
    model.run(&world, &["evolve", "changelog", "--iterations", "2", "--gate", "strict"]).exits(0);
    let mut asked = model.requests();
    asked.retain(|request| request.role != "task");
    assert_eq!(asked[0].schema["properties"]["pages"]["minItems"], 2);
    let (_, together) = asked[1].prompt.split_once("Cover all of these").unwrap();
    assert!(together.contains("- Tags are short") && together.contains("- Flags are short"));
    assert!(!asked[2].prompt.contains("Cover all of these"));
    assert!(asked[2].prompt.contains("`two` has the most evidence"));
}

#[test]
fn the_maintainer_sees_the_instruction_file_that_is_evolved() {
    let world = world_with_tasks();
    world.write("AGENTS.md", "Answer in one word.\n");
    world.write("wikiskill.toml", "instructions = [\"AGENTS.md\"]\n");
    world.commit("Add instructions");
    let model = Model::new(&world, learner);
    let arguments = [&["evolve", "AGENTS.md", "--iterations", "1"], &EVOLVE[2..]].concat();
    model.run(&world, &arguments).exits(0);
    let asked = model.requests().into_iter().find(|request| request.role == "maintainer").unwrap();
    assert!(asked.prompt.contains("Answer in one word.") && !asked.prompt.contains("not ours"));
}

#[test]
fn a_resumed_run_adds_to_its_pull_request_unless_that_was_closed() {
    for is_closed in [false, true] {
        let world = world_with_tasks();
        let (github, _gh) = GitHub::with_gh(&world);
        let model = Model::new(&world, learner);
        let arguments = [&EVOLVE[..4], &["--pr", "--max-calls"]].concat();
        model.run(&world, &[&arguments[..], &["120"]].concat()).exits(0).says("the cap");
        if is_closed {
            github.close(1);
        }
        model.run(&world, &[&arguments[..], &["3000"]].concat()).exits(0);
        let pulls = github.pulls();
        assert_eq!(pulls.len(), if is_closed { 2 } else { 1 });
        assert!(github.file(pulls.len(), SKILL).contains("Knows: van bird"));
        assert_eq!(pulls[pulls.len() - 1]["title"], "changelog: 2 changes kept in 3 iterations");
    }
}

#[test]
fn it_resumes_after_a_kill_and_repeats_nothing() {
    let world = world_with_tasks();
    let undisturbed = Model::new(&world, learner);
    let expected = undisturbed.run(&world, &EVOLVE).exits(0).json();
    let model = Model::new(&world, learner);
    let arguments = [&EVOLVE[..], &["--jobs", "1"], &model.flags()].concat();
    let moments = [5, 19, 21, 60, 100];
    for calls in moments {
        let mut child = world
            .command(&arguments)
            .stderr(std::process::Stdio::null())
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        eventually(|| model.calls() >= calls);
        child.kill().unwrap();
        child.wait().unwrap();
    }
    let report = world.run(&arguments).exits(0).json();
    assert_eq!(
        (verdicts(&report["arms"][1]), &report["diff"]),
        (verdicts(&expected["arms"][1]), &expected["diff"])
    );
    let calls = model.calls();
    assert!(
        calls <= undisturbed.calls() + moments.len(),
        "{calls} against {}",
        undisturbed.calls()
    );
    assert_eq!(
        (&world.run(&arguments).exits(0).json()["branch"], model.calls()),
        (&report["branch"], calls)
    );
}

#[test]
fn it_stops_in_time_to_test_under_the_cap_and_can_start_from_nothing() {
    let world = world_with_tasks();
    let model = Model::new(&world, |request| match request.role.as_str() {
        "proposer" => {
            json!({ "output": { "action": "create", "title": "Start", "pages": ["colours"], "text": "---\nname: changelog\ndescription: Colours.\n---\nKnows: fruit" } })
        }
        _ => learner(request),
    });
    let report = model
        .run(
            &world,
            &[
                "evolve",
                "changelog",
                "--tasks",
                "tasks.jsonl",
                "--from-nothing",
                "--max-calls",
                "110",
                "--json",
            ],
        )
        .exits(0)
        .json();
    assert_eq!(
        (verdicts(&report["arms"][1]), &report["arms"][1]["stopped_at"]),
        (vec!["accepted"], &json!("cap"))
    );
    assert_eq!(report["arms"][1]["test"]["success"], 1.0 / 3.0);
}

#[test]
fn task_files_are_read_as_people_save_them_and_leaks_are_refused() {
    let parse = |text: &str| {
        wikiskill::internals::parse_tasks("tasks", text).map(|cases| {
            Vec::from_iter(cases.into_iter().map(|case| (case.prompt, case.expected, case.split)))
        })
    };
    let clean =
        parse("{\"prompt\": \"Sum; of 1, 2\", \"expected\": 3}\n{\"prompt\": \"Café?\", \"expected\": \"oui\"}\n")
            .unwrap();
    for text in [
        "prompt,expected\n\"Sum; of 1, 2\",3\nCafé?,oui\n",
        "\u{feff}My tasks;;\r\n;;\r\nID; Question ;Expected Answer\r\n1;Café?;oui\r\n;;\r\n2;\"Sum; of 1, 2\";3",
        "answer\tinput\n3\tSum; of 1, 2\noui\tCafé?\n",
        "[{\"Question\": \"Sum; of 1, 2\", \"answer\": \"3\"},\r\n {\"prompt\": \"Café?\", \"expected\": \"oui\"}]",
    ] {
        assert_eq!(parse(text).unwrap(), clean, "{text}");
    }
    assert!(
        parse("prompt,expected\nSum of 1, 2,3\n")
            .unwrap_err()
            .to_string()
            .contains("tasks:2: this row has more cells")
    );

    let world = World::new();
    let near = "Name the longest river that flows through northern Portugal";
    for (second, reason) in [
        (format!("{near}!"), "are duplicates"),
        (near.replace("Name", "Give"), "are near duplicates"),
    ] {
        world.write(
            "tasks.csv",
            format!("prompt,answer,split\n{near},Douro,train\n{second},Douro,val\n"),
        );
        world.run(&["evolve", "changelog", "--tasks", "tasks.csv"]).exits(2).says(reason);
    }
}

#[test]
fn it_goes_on_after_the_cap_with_the_same_one_or_a_higher_one() {
    for cap in ["120", "3000"] {
        let world = world_with_tasks();
        let model = Model::new(&world, learner);
        let evolve = |cap: &str| {
            let arguments = [&EVOLVE[..4], &["--json", "--max-calls", cap]].concat();
            model.run(&world, &arguments).exits(0).json()["arms"][1].take()
        };
        let first = evolve("120");
        assert_eq!(first["stopped_at"], "cap");
        assert!(verdicts(&evolve(cap)).len() > verdicts(&first).len());
        assert_eq!(world.git(&["branch", "--list", "wikiskill/*"]).lines().count(), 1);
    }
}

#[test]
fn its_pull_request_can_still_be_merged_after_the_wikis() {
    let world = world_with_tasks();
    let (github, _gh) = GitHub::with_gh(&world);
    let flags = ["--pr", "--iterations", "1"];
    Model::new(&world, learner).run(&world, &[&EVOLVE[..], &flags].concat()).exits(0);
    world.run(&["note", "Name the release first"]).exits(0);
    Model::filing(&world, "a-lesson").run(&world, &["maintain", "--pr"]).exits(0);
    github.merge(2, true);
    // What else the night does is beside the point, so the model may be out.
    let model = Model::new(&world, |_| json!({ "outage": "Not logged in" }));
    model.run(&world, &["tick", "--pr"]).says("1 proposal refreshed");
    github.merge(1, false);
    world.git(&["pull", "-q"]);
    let index = world.read("wiki/index.md");
    assert!(index.contains("colours") && index.contains("a-lesson"), "{index}");
    world.run(&["lint", "--base", "HEAD~"]).exits(0);
}
