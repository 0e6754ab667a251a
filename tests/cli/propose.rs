//! `propose` with local branches. `pulls.rs` has what `--pr` adds.

use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::common::model::Model;
use crate::common::suite::{SAYS_RIGHT, SKILL, appending, obedient};
use crate::common::{World, files, made_up_key, write_script};

fn propose(world: &World, model: &Model, flags: &[&str]) -> Value {
    model.run(world, &[&["propose", "--json"], flags].concat()).exits(0).json()
}

fn branch(report: &Value) -> &str {
    report["branch"].as_str().unwrap_or_else(|| panic!("{report:#}"))
}

#[test]
fn a_gated_change_lands_on_a_branch_and_the_checkout_is_untouched() {
    let world = World::ready_to_propose();
    world.write("skills/changelog/run.sh", "true");
    std::fs::set_permissions(
        world.repo.join("skills/changelog/run.sh"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    world.write(SKILL, format!("\u{feff}{}", world.read(SKILL).replace('\n', "\r\n")));
    world.commit("Save it on Windows");
    let original = world.read(SKILL);
    world.write("staged.txt", "staged");
    world.git(&["add", "staged.txt"]);
    world.teach("a work in progress");
    let (before, model) = (world.checkout_state(), Model::proposing(&world, &["Knows: b c"]));

    let report = propose(&world, &model, &["--auto"]);
    assert_eq!((&report["verdict"], world.checkout_state()), (&json!("accepted"), before));
    let branch = branch(&report);
    assert!(branch.starts_with("skill-proposal/changelog/"));
    assert_eq!(world.git(&["show", &format!("{branch}:{SKILL}")]), format!("{original}Knows: b c"));
    assert_eq!(world.git(&["diff", "--name-only", "main", &format!("{branch}~")]), SKILL);
    let record = world.git(&["diff", "main", branch, "--", "wiki/proposals"]);
    assert!(record.contains(r#""verdict": "accepted""#) && record.contains("a-lesson"), "{record}");
    assert!(
        world.git(&["show", &format!("{branch}:evals/changelog/baseline.json")]).contains("0.75")
    );

    let calls = model.calls();
    model.run(&world, &["propose", "changelog"]).exits(0).says("a proposal is already open");
    assert_eq!(model.calls(), calls);
}

#[test]
fn the_proposer_gets_the_wiki_and_no_hidden_case() {
    let world = World::ready_to_propose();
    world.case("changelog", "breaking-first", "", SAYS_RIGHT);
    world.write("skills/changelog/evals/notes.md", "the small matter of a");
    world.commit("Add a case");
    world.conversation("real").corrected("No, from a real conversation").save();
    let staged = Arc::new(Mutex::new(Default::default()));
    let seen = Arc::clone(&staged);
    let model = Model::new(&world, move |request| match request.role.as_str() {
        "proposer" => {
            *seen.lock().unwrap() = files(&request.folder);
            appending(request, "Be careful.")
        }
        "maintainer" => crate::common::model::answer(vec![
            json!({ "slug": "a-lesson", "records": request.ids() }),
        ]),
        _ => obedient(request),
    });
    model.run(&world, &["maintain"]).exits(0);
    let rejected = propose(&world, &model, &["--auto"]);
    let staged = staged.lock().unwrap().clone();
    assert_eq!(
        staged.keys().collect::<Vec<_>>(),
        ["index.md", "item/SKILL.md", "ledger.md", "pages/a-lesson.md", "records/a-lesson.md"]
    );
    world.git(&["branch", "-D", branch(&rejected)]);
    let prompt = world.json(&["propose", "changelog", "--dry-run"])["prompt"].take();
    insta::with_settings!({ filters => vec![(r"- [0-9-]{10} ", "- DATE ")] }, {
        insta::assert_snapshot!(prompt.as_str().unwrap(), @r###"
    wikiskill task: propose one change to the skill `changelog`.

    <item name="changelog" kind="skill">
    ---
    name: changelog
    description: Writes a changelog entry. Use when the user asks for release notes.
    ---
    Start with "## Unreleased" and write one bullet per change.
    Knows: a
    </item>

    <ledger>
    - DATE rejected, then closed (0.20 to 0.20; failed: gain): Add a rule [a-lesson]
    </ledger>

    <diff outcome="rejected">
    --- a/skills/changelog/SKILL.md
    +++ b/skills/changelog/SKILL.md
    @@ -4,3 +4,4 @@
     ---
     Start with "## Unreleased" and write one bullet per change.
     Knows: a
    +Be careful.
    </diff>
    Do not offer that again.

    <page slug="a-lesson" kind="failure-mode" seen="3">
    title: About a-lesson
    summary: It goes wrong.
    body:
    The body of a-lesson.
    </page>

    <evidence about="the current text's scores on hidden cases, from 0 to 1">
    - case-ae6121: 1.00
    - case-1af464: 0.00, fired and was wrong
    - case-352427: 0.00, fired and was wrong
    - case-eca8da: 0.00, fired and was wrong
    - case-8dc054: 0.00, fired and was wrong
    </evidence>

    If the item lacks a rule, write it as a full sentence that says when it applies, with any command, name or pattern copied exactly. An exact rule needs no example. Add it with `append`, unless it corrects a line or belongs under a heading.
    "###);
    });
}

#[test]
fn bad_changes_are_refused_before_any_run() {
    let world = World::ready_to_propose();
    world.add_page("unrelated", "other", 1);
    let replace = |target: &str, content: &str| json!({ "edits": [{ "op": "replace", "target": target, "content": content }] });
    let append = |content: &str| json!({ "edits": [{ "op": "append", "content": content }] });
    for (change, reason) in [
        (replace("Knows: a", "Knows:  a"), "leaves the text as it is"),
        (replace("nowhere", "x"), "to add new text, use `append`"),
        (replace("name: changelog", "name: changelog\ndescription: New."), "`description` twice"),
        (json!({ "path": "skills/other/SKILL.md" }), "another path"),
        (json!({ "action": "create", "text": "New" }), "give the change as `edits`"),
        (json!({ "pages": ["unrelated"] }), "`unrelated` is not a page about this item"),
        (append("If asked to please see to the small matter of B, say right."), "hidden test case"),
        (replace("description: Writes", "description: \"Writes"), "no longer loads"),
        (replace("name: changelog", "name: other"), "`name` must be"),
        (append(&format!("Use {}", made_up_key())), "a credential"),
        (append(&"More words. ".repeat(300)), "adds too much"),
        (append("Read wiki/index.md first."), "point at the wiki"),
        (
            replace("name: changelog", "name: changelog\nhooks: {Stop: []}"),
            "`hooks` could give the item new powers",
        ),
        (
            replace("name: changelog", "name: changelog\nallowed-tools: Bash"),
            "`allowed_tools` could give",
        ),
        (append("Today is !`date`."), "inline shell"),
    ] {
        let model = Model::new(&world, move |request| {
            let mut reply = appending(request, "Knows: b");
            reply["output"].as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
            reply
        });
        model
            .run(&world, &["propose", "changelog"])
            .exits(3)
            .says(reason)
            .never_says(&made_up_key());
        assert!(model.calls_as("task") == 0 && model.calls_as("proposer") == 2, "{reason}");
        assert!(model.requests().pop().unwrap().prompt.contains(reason), "{reason}");
    }
    assert_eq!(world.git(&["branch", "--list", "skill-proposal/*"]), "");
    world.run(&["propose", "--auto"]).exits(0).says("no new evidence");
}

#[test]
fn a_failed_change_is_not_measured_again_in_the_same_or_other_words() {
    let world = World::ready_to_propose();
    let lines = &[
        "Always think about which changes matter most to readers.",
        "Always think about which changes matter most to your readers!",
        "Knows: b c",
    ];
    let model = Model::proposing(&world, lines);
    let rejected = propose(&world, &model, &["--auto"]);
    assert_eq!(rejected["verdict"], "rejected");
    world.git(&["branch", "-D", branch(&rejected)]);
    assert_eq!(
        propose(&world, &model, &["--auto"])["outcome"],
        "idle",
        "the evidence was answered"
    );
    assert_eq!(propose(&world, &model, &["changelog"])["verdict"], "accepted");
    assert!(model.requests().iter().all(|request| {
        request.item("changelog").is_none_or(|text| !text.contains("your readers"))
    }));

    // It was closed first, so a later change to its item does not make it stale.
    world.teach("a z");
    world.commit("Edit the skill");
    world.run(&["note", "More"]).exits(0);
    model.run(&world, &["maintain"]).exits(0);
    let ledger = world.read("wiki/skill-impact.md");
    assert!(
        ledger.contains("| rejected |")
            && ledger.contains("| closed |")
            && !ledger.contains("| accepted |"),
        "{ledger}"
    );
}

#[test]
fn none_is_remembered_until_there_is_new_evidence() {
    let world = World::ready_to_propose();
    let model = Model::new(
        &world,
        |_| json!({ "output": { "action": "none", "reason": "The item already says so." } }),
    );
    for (flags, calls) in [("--auto", 1), ("--auto", 1), ("changelog", 2)] {
        propose(&world, &model, &[flags]);
        assert_eq!(model.calls_as("proposer"), calls);
    }
    world.add_page("a-lesson", "changelog", 3);
    assert_eq!(
        (&propose(&world, &model, &["--auto"])["outcome"], model.calls_as("proposer")),
        (&json!("none"), 3)
    );
}

#[test]
fn auto_picks_by_new_evidence_and_says_why_it_passes_over_others() {
    let world = World::ready_to_propose();
    for (item, refs) in [("unsuited", 9), ("perfect", 8), ("minor", 1)] {
        world.write(&format!("commands/{item}.md"), "Knows: p");
        world.add_page(&format!("about-{item}"), item, refs);
    }
    world.case("perfect", "p", "", SAYS_RIGHT);
    world.case("minor", "m", "", SAYS_RIGHT);
    world.commit("Add items");
    Model::new(&world, obedient).run(&world, &["eval", "run", "perfect"]).exits(0);
    let run = world.run(&["propose", "--auto", "--dry-run"]).exits(0);
    insta::assert_snapshot!(run.stdout.split("wikiskill task").next().unwrap(), @r###"
      item       new evidence  pages  state
      changelog  2             1      ready
      minor      1             1      ready
      unsuited   9             1      no suite on the base branch: `wikiskill eval draft unsuited`
      perfect    8             1      it already scores 1.0, so it needs harder cases: `wikiskill eval draft perfect`

    It would ask for a change to changelog, with this prompt:
    "###);
    world.run(&["propose", "unsuited"]).exits(2).says("no agent is installed");
    world.run(&["propose", "changlog"]).exits(2).says("did you mean");
    let report =
        propose(&world, &Model::proposing(&world, &["A rule"]), &["unsuited", "--unmeasured"]);
    let record = world.git(&["diff", "main", branch(&report), "--", "wiki/proposals"]);
    assert!(record.contains(r#""verdict": "unmeasured""#), "{record}");
}

#[test]
fn an_item_that_pages_ask_for_is_created_once_it_has_a_suite() {
    let world = World::new();
    world.add_page("no-commit-skill", "commit", 2);
    let text = "---\nname: commit\ndescription: Commits.\n---\nKnows: a b";
    let model = Model::new(&world, move |request| match request.role.as_str() {
        "proposer" => {
            json!({ "output": { "action": "create", "title": "Add it", "pages": ["no-commit-skill"], "text": text } })
        }
        _ => obedient(request),
    });
    model.run(&world, &["propose", "--auto"]).exits(0).says("wikiskill eval draft commit");
    ["a", "b"].into_iter().for_each(|name| world.case("commit", name, "", SAYS_RIGHT));
    world.commit("Add a suite");
    let report = propose(&world, &model, &["--auto"]);
    assert_eq!(
        (
            &report["verdict"],
            world.git(&["show", &format!("{}:skills/commit/SKILL.md", branch(&report))])
        ),
        (&json!("accepted"), text.to_owned())
    );
}

#[test]
fn an_interrupted_proposal_goes_on_without_asking_again() {
    let world = World::ready_to_propose();
    let model = Model::proposing(&world, &["Knows: b c"]);
    model.run(&world, &["propose", "--auto", "--max-calls", "6"]).exits(3);
    world.run(&["propose", "--auto", "--dry-run"]).says("go on with the interrupted proposal");
    assert_eq!(propose(&world, &model, &["--auto"])["verdict"], "accepted");
    assert_eq!((model.calls_as("proposer"), model.calls_as("task")), (1, 28));
}

#[test]
fn an_inconclusive_change_is_gated_again_once_its_suite_has_grown() {
    let world = World::ready_to_propose();
    let passes = std::sync::atomic::AtomicUsize::new(0);
    let model = Model::new(&world, move |request| match request.role.as_str() {
        "proposer" => appending(request, "Knows: b e f"),
        _ if request.prompt.ends_with(" b")
            && obedient(request)["text"] == "right"
            && passes.fetch_add(1, std::sync::atomic::Ordering::Relaxed) >= 2 =>
        {
            json!({ "text": "wrong" })
        }
        _ => obedient(request),
    });
    let first = propose(&world, &model, &["--auto"]);
    assert_eq!(first["verdict"], "inconclusive");
    world.git(&["branch", "-D", branch(&first)]);
    ["e", "f"].into_iter().for_each(|name| world.case("changelog", name, "", SAYS_RIGHT));
    world.commit("Add cases");
    let second = propose(&world, &model, &["--auto"]);
    assert_eq!(
        (&second["verdict"], &second["diff"], model.calls_as("proposer")),
        (&json!("accepted"), &first["diff"], 1)
    );
}

#[test]
fn commits_are_signed_when_git_is_set_to_sign() {
    let world = World::ready_to_propose();
    let signer = "cat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\\nscripted\\n-----END PGP SIGNATURE-----\\n'";
    world.git(&["config", "gpg.program", &write_script(&world.base.join("signer"), signer)]);
    world.git(&["config", "commit.gpgsign", "true"]);
    let report = propose(&world, &Model::proposing(&world, &["Knows: b c"]), &["--auto"]);
    for commit in ["", "~"] {
        assert!(
            world
                .git(&["cat-file", "commit", &format!("{}{commit}", branch(&report))])
                .contains("gpgsig -----BEGIN PGP")
        );
    }
}
