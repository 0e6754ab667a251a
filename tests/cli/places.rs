//! Where a lesson goes, and what the maintainer is shown to decide that.

use serde_json::{Value, json};

use crate::common::model::{Model, answer, page};
use crate::common::suite::SKILL;
use crate::common::{World, made_up_key};

fn with_guide() -> World {
    let world = World::new();
    world.write("CLAUDE.md", "# Guide\n\nUse make.\n");
    world.write("wikiskill.toml", "instructions = ['CLAUDE.md']");
    world.commit("Add a guide");
    world
}

/// Files a note on a new page with these fields.
fn file(world: &World, slug: &'static str, fields: Value) {
    world.run(&["note", &format!("About {slug}")]).exits(0);
    let model = Model::new(world, move |request| {
        let mut entry = page(slug, &request.ids());
        entry["skills"] = json!([]);
        entry.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        answer(vec![entry])
    });
    model.run(world, &["maintain"]).exits(0);
}

#[test]
fn every_active_page_has_a_next_step_and_only_shared_lessons_reach_the_proposer() {
    let world = with_guide();
    world.write("docs/CLAUDE.md", "Write plainly.\n");
    world.commit("Add a nested guide");
    let pages = [
        ("a-shared", json!({ "skills": ["./CLAUDE.md"] }), "propose CLAUDE.md"),
        ("b-broken", json!({ "skills": ["CLAUDE.md"], "fix_in": "hook" }), "add the hook"),
        ("c-mine", json!({ "skills": ["CLAUDE.md"], "fix_in": "personal" }), "speaker's own"),
        ("d-routine", json!({ "skills": ["release"] }), "propose release"),
        ("e-unlisted", json!({ "skills": ["docs/CLAUDE.md"] }), "init --instructions"),
        ("f-homeless", json!({}), "give it a `fix_in`"),
    ];
    for (slug, fields, _) in &pages {
        file(&world, slug, fields.clone());
    }
    let status = world.json(&["status"]);
    let steps = status["next_steps"].as_array().unwrap();
    assert_eq!(steps.len(), pages.len());
    world.run(&["report", "--output", "report.html"]).exits(0);
    for (step, (slug, _, expected)) in steps.iter().zip(&pages) {
        assert!(
            step["page"] == *slug && step["step"].as_str().unwrap().contains(expected),
            "{step}"
        );
    }
    assert!(world.read("report.html").contains("Next: add the hook"));
    assert_eq!(status["always_loaded"], json!([{ "path": "CLAUDE.md", "tokens": 5 }]));
    let dry_run = world.run(&["propose", "CLAUDE.md", "--unmeasured", "--dry-run"]).exits(0);
    dry_run.says("a-shared").never_says("b-broken").never_says("c-mine");
}

#[test]
fn the_maintainer_sees_whole_texts_and_what_has_changed_since_they_ran() {
    let world = with_guide();
    let long = "A line of some length that pads the text out.\n".repeat(250);
    let before = format!("{long}Push to main.\n{long}");
    world.write(SKILL, format!("---\ndescription: Writes.\n---\n{before}"));
    world.write("AGENTS.md", format!("Deploy with {}\n", made_up_key()));
    world.commit("Say more");
    let used = world.conversation("one").person("Go").skill("changelog", &before);
    used.agent("Done.").person("No, not like that").save();
    world.edit(SKILL, "Push to main.", "Open a pull request.");
    world.edit("CLAUDE.md", "Use make.", "Use make.\nNever force a push.");
    let run = world.run(&["maintain", "--dry-run"]).exits(0);
    let run = run.says(&format!("{long}Open a pull request.\n{}", long.trim_end()));
    let run = run.says("-Push to main.\n+Open a pull request.").says("Never force a push.");
    run.says("AGENTS.md holds a credential").never_says("Deploy with");
}

#[test]
fn a_page_whose_fault_is_already_fixed_is_retired() {
    let world = with_guide();
    file(&world, "mended", json!({ "skills": ["CLAUDE.md"], "fixed": true }));
    assert!(world.read("wiki/patterns/mended.md").contains("status: retired"));
    assert_eq!(world.json(&["status"])["items"], json!([]));
    world.run(&["lint"]).exits(0);
}

#[test]
fn a_change_to_an_instruction_file_may_not_import_another_file() {
    let world = with_guide();
    world.write("notes.md", "Private.\n");
    world.add_page("a-lesson", "CLAUDE.md", 2);
    let model = Model::proposing(&world, &["See @notes.md first."]);
    model.run(&world, &["propose", "CLAUDE.md", "--unmeasured"]).exits(3).says("imports another");
}

#[test]
fn a_model_writes_no_count_date_or_evidence() {
    let world = with_guide();
    let offered = json!({
        "count": 99, "last_seen": "2001-01-01", "evidence": ["session:aaaa 2001-01-01"],
        "status": "retired", "title": "A title\ncount: 98", "body": "---\ncount: 97\n---\nText.",
    });
    file(&world, "boastful", offered);
    let page = world.page("boastful");
    assert_eq!((&page["count"], &page["status"]), (&json!(1), &json!("active")));
    assert!(!world.read("wiki/patterns/boastful.md").contains("2001"));
}
