//! `status`, "did it work?" and `report`.

use serde_json::{Value, json};

use crate::common::model::Model;
use crate::common::suite::{SKILL, appending};
use crate::common::{Run, World, made_up_key};

/// Conversations that each use `body` once, of which the first `failing` meet the pattern.
fn unsorted_work(world: &World, day: &str, body: &str, uses: usize, failing: usize) {
    for index in 0..uses {
        let start = world
            .conversation(&format!("{day}-{index}-{}", body.len()))
            .on(day)
            .person("Notes, please")
            .skill("changelog", body);
        let end = if index < failing {
            start.fails("bump --minor", "Exit code 2\nerror: unexpected argument '--minor' found")
        } else {
            start
        };
        end.agent("Here they are.").save();
    }
    let mut scan = world.command(&["scan"]);
    Run::from(scan.env("WIKISKILL_NOW", "2091-01-01T00:00:00Z").output().unwrap()).exits(0);
}

/// The same, and then `maintain` sorts what was typed.
fn work(world: &World, day: &str, body: &str, uses: usize, failing: usize) {
    unsorted_work(world, day, body, uses, failing);
    Model::filing(world, "a-lesson").run(world, &["maintain"]).exits(0);
}

fn body(world: &World) -> String {
    world.read(SKILL).rsplit("---\n").next().unwrap().to_owned()
}

/// A merged change for a pattern that showed in 8 of 10 uses. Gives the old body too.
fn after_a_merge() -> (World, Model, String) {
    let world = World::with_suite("a b c d e", "a");
    let (model, old) = (Model::proposing(&world, &["Knows: b c d"]), body(&world));
    work(&world, "2026-03-01", &old, 10, 8);
    world.commit("Add the wiki");
    world.run(&["status"]).exits(0).says("Next: wikiskill propose --auto");
    model.run(&world, &["propose", "--auto"]).exits(0).says("accepted");
    world.run(&["status"]).exits(0).says("Open proposals").says("Next: review");
    world.git(&[
        "merge",
        "-q",
        &world.git(&["for-each-ref", "--format=%(refname)", "refs/heads/skill-proposal/"]),
    ]);
    (world, model, old)
}

fn effect(world: &World) -> Value {
    let effect = &world.json(&["status"])["effects"][0];
    json!([effect["finding"], effect["before"], effect["after"]])
}

fn rate(recurred: u32, uses: u32) -> Value {
    json!({ "uses": uses, "recurred": recurred })
}

#[test]
fn a_merged_change_is_judged_from_its_first_use() {
    let (world, _model, old) = after_a_merge();
    assert_eq!(effect(&world), json!(["too-early", rate(8, 10), rate(0, 0)]));
    work(&world, "2090-01-01", &old, 2, 2);
    assert_eq!(effect(&world), json!(["not-deployed", rate(10, 12), rate(0, 0)]));
    work(&world, "2090-01-02", &body(&world), 3, 0);
    assert_eq!(effect(&world), json!(["too-early", rate(10, 12), rate(0, 3)]));
    work(&world, "2090-01-03", &body(&world), 7, 1);
    // An old copy that is still in use elsewhere does not count against the change.
    work(&world, "2090-01-04", &old, 1, 1);
    insta::assert_snapshot!(world.run(&["status"]), @r###"
    1 active page in the wiki.

    Items
      item       pages  new evidence
      changelog  1      4             ready for a proposal

    Next for the pages
      wikiskill propose changelog (1 page)
        a-lesson

    Did it work?
      changelog: Add a rule
        recurs less: 11 of 13 uses before, 1 of 10 after (-87 to -41 points); it still happens

    Last 30 days: 43 model calls, $0.37 reported.
    Next: wikiskill propose --auto
    [exit 0]
    "###);
}

#[test]
fn a_pattern_that_goes_on_recurring_goes_back_to_the_proposer() {
    let (world, _model, _) = after_a_merge();
    world.run(&["status"]).says("no new evidence");
    work(&world, "2090-01-02", &body(&world), 20, 16);
    assert_eq!(effect(&world)[0], "unchanged");
    world
        .run(&["propose", "--auto", "--dry-run"])
        .exits(0)
        .says("no clear change: 8 of 10 uses before, 16 of 20 after");
}

#[test]
fn a_change_that_a_person_took_back_is_called_reverted() {
    let (world, _model, old) = after_a_merge();
    world.edit(SKILL, &body(&world), &old);
    world.commit("Take the change back");
    world.run(&["status"]).exits(0).says("merged, then reverted");
}

#[test]
fn a_page_that_still_happens_after_its_change_goes_back_to_the_maintainer_once() {
    let (world, _model, _old) = after_a_merge();
    let model = Model::filing(&world, "a-lesson");
    model.run(&world, &["maintain"]).exits(0);
    for (day, reviews) in [("2090-01-02", 0), ("2090-01-03", 1), ("2090-01-04", 1)] {
        unsorted_work(&world, day, &body(&world), 1, 1);
        model.run(&world, &["maintain", "--drain"]).exits(0);
        let requests = model.requests();
        let told = requests.iter().filter(|request| request.prompt.contains("it still happens"));
        assert_eq!(told.count(), reviews, "on {day}");
    }
}

#[test]
fn a_fall_from_the_peak_is_claimed_only_against_the_uses_since_the_pick() {
    let (world, _model, old) = after_a_merge();
    unsorted_work(&world, "2090-01-02", &body(&world), 20, 7);
    assert_eq!(effect(&world), json!(["unsorted", rate(8, 10), rate(0, 0)]));
    work(&world, "2090-01-02", "", 0, 0);
    assert_eq!(effect(&world), json!(["lower", rate(8, 10), rate(7, 20)]));
    work(&world, "2090-01-01", &old, 10, 9);
    assert_eq!(effect(&world), json!(["better", rate(17, 20), rate(7, 20)]));
}

#[test]
fn an_instruction_file_and_a_new_skill_are_judged_by_conversation() {
    for item in ["CLAUDE.md", "ship"] {
        let world = World::new();
        world.write("CLAUDE.md", "Be brief.\n");
        world.write("wikiskill.toml", "instructions = ['CLAUDE.md']");
        work(&world, "2026-03-01", &body(&world), 10, 8);
        world.edit("wiki/patterns/a-lesson.md", "changelog", item);
        world.run(&["index"]).exits(0);
        world.commit("Add the wiki");
        let model = Model::new(&world, move |request| match item {
            "ship" => json!({ "output": {
                "action": "create", "title": "Add it", "pages": ["a-lesson"],
                "text": "---\nname: ship\ndescription: Ships.\n---\nShip it.\n",
            } }),
            _ => appending(request, "Bump with --level."),
        });
        let report =
            model.run(&world, &["propose", item, "--unmeasured", "--json"]).exits(0).json();
        world.git(&["merge", "-q", report["branch"].as_str().unwrap()]);
        for number in 0..10 {
            let conversation = world.conversation(&format!("later{number}")).on("2090-01-02");
            conversation.person("Tidy the build").agent("Done.").save();
        }
        work(&world, "2090-01-03", &body(&world), 2, 1);
        let said = "recurs less: 8 of 10 conversations before, 1 of 12 after";
        world.run(&["status"]).exits(0).says(said).says("it still happens");
    }
}

#[test]
fn a_use_counts_only_once_what_followed_it_is_sorted() {
    let (world, model, _) = after_a_merge();
    work(&world, "2090-01-02", &body(&world), 10, 0);
    assert_eq!(effect(&world)[0], "better");
    for number in 0..10 {
        let used = world.conversation(&format!("c{number}")).on("2090-01-03").person("Notes");
        used.skill("changelog", &body(&world)).agent("Here.").person("No, not like that").save();
        let held = world.conversation_in(&format!("held{number}"), "/srv/blog").on("2090-01-03");
        held.person("Notes").skill("changelog", &body(&world)).agent("Here.").save();
    }
    unsorted_work(&world, "2090-01-03", "", 0, 0);
    assert_eq!(effect(&world)[2], rate(0, 10));
    model.run(&world, &["maintain"]).exits(0);
    assert_eq!(effect(&world), json!(["unchanged", rate(8, 10), rate(10, 20)]));
}

#[test]
fn a_change_that_was_touched_up_is_deployed_and_one_that_was_taken_back_is_not() {
    let (world, _model, old) = after_a_merge();
    world.edit(SKILL, "Knows: b c d", "It knows b, c and d.");
    world.commit("Touch it up");
    work(&world, "2090-01-01", &old, 1, 0);
    world.edit(SKILL, "It knows b, c and d.\n", "");
    assert_eq!(effect(&world)[0], "reverted");
    world.git(&["checkout", "-q", "."]);
    work(&world, "2090-01-02", &body(&world), 3, 0);
    assert_eq!(effect(&world), json!(["too-early", rate(8, 11), rate(0, 3)]));
}

#[test]
fn status_says_what_was_refused_and_what_lacks_a_suite() {
    World::empty().run(&["status"]).exits(0).says("0 active pages");
    let world = World::new();
    world.conversation("a").corrected(&format!("No, use {}", made_up_key())).save();
    world.run(&["scan"]).exits(0);
    world.add_page("a-lesson", "changelog", 3);
    insta::assert_snapshot!(world.run(&["status"]), @r###"
    1 active page in the wiki.
    1 typed message waiting for the sifter.
    1 typed message refused, for a credential or a tenant literal.
    1 record refused (credential 1).

    Items
      item       pages  new evidence
      changelog  1      3             no suite on the base branch: `wikiskill eval draft changelog`
    Without a suite: changelog

    Next for the pages
      wikiskill propose changelog (1 page)
        a-lesson

    Last 30 days: 0 model calls.
    Next: wikiskill propose changelog
    [exit 0]
    "###);
}

#[test]
fn the_report_has_results_and_no_trace_text() {
    let (world, _model, _) = after_a_merge();
    world.edit(
        "wiki/patterns/a-lesson.md",
        "It goes wrong.",
        &format!("<img src=x> ![a](http://example.com/a.png) {}", made_up_key()),
    );
    world.run(&["report", "--output", "report.html"]).exits(0);
    let html = world.read("report.html");
    for text in [
        "+Knows: b c d",
        "8 of 10 uses",
        "<td>b<td>0.00<td>1.00",
        "<polyline",
        " runs on scripted-1: $0.",
        "&lt;img src=x&gt;",
    ] {
        assert!(html.contains(text), "{text}: {html}");
    }
    for text in ["<img", "example.com", "Notes, please", "--minor", &made_up_key()] {
        assert!(!html.contains(text), "{text}");
    }
}

#[test]
fn changed_items_are_listed_for_ci() {
    let world = World::with_suite("a", "");
    assert_eq!(world.run(&["eval", "changed"]).exits(0).stdout, "");
    world.teach("a");
    world.write("commands/new.md", "Do it.\n");
    assert_eq!(
        world.run(&["eval", "changed"]).exits(0).says("new has changed and has no suite").stdout,
        "changelog\n"
    );
}
