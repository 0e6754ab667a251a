//! Answers that are hard to get wrong, and what a slip in one costs.

use serde_json::{Value, json};

use crate::common::model::{Model, answer, page};
use crate::common::suite::{SKILL, appending, obedient};
use crate::common::{World, made_up_key};

fn world_with_two_notes() -> World {
    let world = World::new();
    world.run(&["note", "Name the release first"]).exits(0);
    world.run(&["note", "Sort the bullets by module"]).exits(0);
    world
}

fn with(mut object: Value, field: &str, value: Value) -> Value {
    object[field] = value;
    object
}

#[test]
fn a_bad_page_costs_only_its_own_records() {
    let stray_edit = json!([{ "op": "replace", "target": "nowhere", "content": "x" }]);
    for (field, value, reason) in [
        ("edits", stray_edit, "does not occur"),
        ("defect", json!("team/skills#4"), "`defect` must"),
        ("kind", json!("mistake"), "does not fit the schema"),
        ("body", json!(format!("Use {}", made_up_key())), "a credential"),
        ("body", json!("<!-- unseen -->"), "leave it out"),
    ] {
        let world = world_with_two_notes();
        let model = Model::new(&world, move |_| {
            let bad = with(page("bad", &["R1".into()]), field, value.clone());
            answer(vec![bad, page("good", &["R2".into()])])
        });
        let run = model.run(&world, &["maintain"]);
        run.exits(0).says("1 page created").says(reason).never_says(&made_up_key());
        assert_eq!(model.calls(), 1, "{reason}");
        assert_eq!(world.page("good")["count"], 1);
        assert_eq!(world.json(&["scan"])["records"]["waiting"], 1, "{reason}");
    }
}

#[test]
fn a_page_that_links_to_one_that_was_left_out_goes_too() {
    let world = world_with_two_notes();
    let model = Model::new(&world, |_| {
        let linking = with(page("good", &["R1".into()]), "body", json!("See [this](bad.md)."));
        answer(vec![linking, with(page("bad", &["R2".into()]), "title", json!(""))])
    });
    model.run(&world, &["maintain"]).exits(3).says("links to a file that does not exist");
    assert!(world.wiki().is_empty());
}

#[test]
fn the_maintainers_schema_tells_new_pages_from_known_ones() {
    let world = world_with_two_notes();
    let model = Model::new(&world, |_| answer(vec![page("a-lesson", &["R1".into()])]));
    model.run(&world, &["maintain"]).exits(0);
    world.run(&["note", "This is the cause of team/skills#4"]).exits(0);
    model.run(&world, &["maintain"]).exits(0);
    let requests = model.requests();

    let new = &requests[0].schema["properties"]["pages"]["items"];
    assert_eq!(new["required"], json!(["records", "slug", "summary", "title", "kind", "body"]));
    assert!(new["properties"]["edits"].is_null() && new["properties"]["defect"].is_null());

    let known = &requests[1].schema["properties"]["pages"]["items"]["anyOf"][1]["properties"];
    assert_eq!(known["slug"]["enum"], json!(["a-lesson"]));
    assert!(known["body"].is_null() && known["defect"].is_object());
}

#[test]
fn the_proposers_schema_lists_a_short_items_lines_as_targets() {
    let long = "One more line of a long item. ".repeat(60);
    for (ending, is_listed) in [
        ("Knows: a", true),
        ("Say \"right\".", false),
        ("Twice.\nTwice.", false),
        ("Ask @team.", false),
        (long.as_str(), false),
    ] {
        let world = World::ready_to_propose();
        world.write(SKILL, format!("---\ndescription: Notes.\n---\n{ending}\n\nThe end.\n"));
        world.commit("Edit the skill");
        let nothing = json!({ "pages": ["a-lesson"], "reason": "It is said.", "edits": [] });
        let model = Model::new(&world, move |request| match request.role.as_str() {
            "drafter" => json!({ "output": { "cases": [] } }),
            _ => json!({ "output": nothing }),
        });
        model.run(&world, &["propose", "changelog"]).exits(0).says("It is said.");

        let asked = model.requests().into_iter().find(|request| request.role == "proposer");
        let schema = asked.unwrap().schema;
        assert_eq!(schema["required"], json!(["pages", "reason", "edits", "title"]));
        let forms = &schema["properties"]["edits"]["items"]["anyOf"];
        assert_eq!(forms[0]["required"], json!(["op", "content"]));
        assert_eq!(forms[1]["required"], json!(["op", "target", "content"]));
        let targets = forms[1]["properties"]["target"]["enum"].as_array();
        assert_eq!(targets.is_some_and(|lines| lines.contains(&json!("The end."))), is_listed);
    }
}

#[test]
fn a_repeated_change_is_not_shown_again_and_its_refusal_names_another_page() {
    let world = World::ready_to_propose();
    world.add_page("another", "changelog", 1);
    world.commit("Add a page");
    let model = Model::new(&world, |request| match request.role.as_str() {
        "proposer" if request.index < 2 => appending(request, "Be careful."),
        "proposer" => {
            let edits = json!([{ "op": "append", "content": "Knows: b c d" }]);
            json!({ "output": { "pages": ["another"], "edits": edits, "title": "Teach it" } })
        }
        _ => obedient(request),
    });
    model.run(&world, &["propose", "changelog", "--changes", "2"]).says("Teach it");
    let retry = model.requests().into_iter().rfind(|request| request.role == "proposer").unwrap();
    let (_, feedback) = retry.prompt.split_once("Your first answer was refused").unwrap();
    assert!(feedback.contains("the page `another`") && !feedback.contains("Be careful."));
}

#[test]
fn prose_in_place_of_a_heading_goes_under_it() {
    let head = "---\ndescription: Notes.\n---\nWrite one bullet for each change.\n";
    for (before, content, after) in [
        ("# Tags\n", "Be brief.", "# Tags\n\nBe brief.\n"),
        ("# Tags\n", "# Labels", "# Labels\n"),
        ("```\n# Tags\n```\n", "git tag", "```\ngit tag\n```\n"),
    ] {
        let world = World::ready_to_propose();
        world.write(SKILL, format!("{head}{before}"));
        world.commit("Edit the skill");
        let model = Model::new(&world, move |request| {
            let mut reply = appending(request, "");
            reply["output"]["edits"] =
                json!([{ "op": "replace", "target": "# Tags", "content": content }]);
            reply
        });
        model.run(&world, &["propose", "changelog", "--unmeasured"]).exits(0);
        let branch = world.git(&["branch", "--list", "skill-proposal/*"]);
        world.git(&["merge", "-q", branch.trim()]);
        assert_eq!(world.read(SKILL), format!("{head}{after}"));
    }
}
