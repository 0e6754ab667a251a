//! Delivery through a remote and a scripted GitHub.

use serde_json::json;

use crate::common::github::GitHub;
use crate::common::model::{Model, answer, page};
use crate::common::suite::{SAYS_RIGHT, SKILL, appending, obedient};
use crate::common::{Run, World, write_script};

const PAGE: &str = "wiki/patterns/a-lesson.md";
const MAINTAIN: [&str; 2] = ["maintain", "--pr"];
const PROPOSE: [&str; 3] = ["propose", "--auto", "--pr"];
const TICK: [&str; 2] = ["tick", "--pr"];

fn see(world: &World, names: &str) {
    names.split(' ').for_each(|name| drop(world.conversation(name).wrong_flag().save()));
}

#[test]
fn the_wiki_rolls_on_one_pull_request_through_a_review_and_either_kind_of_merge() {
    for squash in [false, true] {
        let world = World::new();
        let (github, _gh) = GitHub::with_gh(&world);
        let model = Model::filing(&world, "a-lesson");
        world.write("staged.txt", "staged");
        world.git(&["add", "."]);
        world.teach("a work in progress");
        let before = world.checkout_state();
        see(&world, "a b");
        model.run(&world, &MAINTAIN).exits(0).says("Review https://github.com/team/skills/pull/1");

        let reviewer = world.teammate();
        reviewer.git(&["switch", "-q", "wikiskill/wiki"]);
        reviewer.edit(PAGE, "It goes wrong.", "A reviewer's words.");
        reviewer.commit("Reword");
        reviewer.git(&["push", "-q"]);
        see(&world, "c");
        model.run(&world, &MAINTAIN).exits(0);
        assert!(
            github.file(1, PAGE).contains("A reviewer's words.")
                && github.file(1, PAGE).contains("count: 3")
        );
        assert!(github.pulls()[0]["body"].as_str().unwrap().contains("(new; seen 3)"));

        github.merge(1, squash);
        model.run(&world, &MAINTAIN).exits(0).says("the wiki is unchanged");
        see(&world, "d");
        model.run(&world, &MAINTAIN).exits(0).says("pull/2");
        assert_eq!(github.git(&["rev-list", "--count", "main..wikiskill/wiki"]), "1");
        assert!(github.file(2, PAGE).contains("count: 4"));
        assert_eq!((github.pulls().len(), model.calls(), world.checkout_state()), (2, 1, before));
    }
}

#[test]
fn closing_the_wiki_pull_request_dismisses_its_records_on_every_clone() {
    let world = World::new();
    let (github, _gh) = GitHub::with_gh(&world);
    let model = Model::new(&world, |request| {
        answer(vec![page(["a-lesson", "unwanted", "wanted"][request.index], &request.ids())])
    });
    see(&world, "a b");
    model.run(&world, &MAINTAIN).exits(0);
    github.merge(1, true);
    let offend =
        |world: &World| world.conversation("c").wrong_flag().corrected("No, unwanted").save();
    offend(&world);
    model.run(&world, &MAINTAIN).exits(0).says("pull/2");
    github.close(2);
    model.run(&world, &MAINTAIN).exits(0).says("the wiki is unchanged");
    github.delete_branch(2);
    let other = world.teammate();
    offend(&other);
    model.run(&other, &MAINTAIN).exits(0).says("the wiki is unchanged");

    world.run(&["note", "Wanted"]).exits(0);
    model.run(&world, &MAINTAIN).exits(0).says("pull/3");
    assert!(
        github.file(3, "wiki/dismissed.md").contains("pull request 2 was closed unmerged")
            && github.file(3, PAGE).contains("count: 2")
    );
    assert_eq!((github.file(3, "wiki/patterns/unwanted.md").as_str(), model.calls()), ("", 3));
}

#[test]
fn a_page_that_changed_on_the_base_too_keeps_both_sides() {
    let world = World::new();
    let model = Model::filing(&world, "a-lesson");
    see(&world, "a b");
    model.run(&world, &["maintain"]).exits(0);
    world.commit("Add the wiki");
    let (github, _gh) = GitHub::with_gh(&world);
    see(&world, "c");
    model.run(&world, &MAINTAIN).exits(0);
    let other = world.teammate();
    see(&other, "d");
    other.edit(PAGE, "It goes wrong.", "Words on the base.");
    other.run(&["maintain"]).exits(0);
    other.commit("By hand");
    other.git(&["push", "-q"]);
    world.delete_store();
    std::fs::remove_dir_all(world.home.join(".claude")).unwrap();
    model.run(&world, &MAINTAIN).exits(0);
    github.merge(1, false);
    other.git(&["pull", "-q"]);
    assert!(
        other.page("a-lesson")["count"] == 4 && other.read(PAGE).contains("Words on the base.")
    );
    other.run(&["lint", "--base", "HEAD~"]).exits(0);
}

#[test]
fn two_clones_at_once_both_get_their_evidence_in_once() {
    let world = World::new();
    let (github, _gh) = GitHub::with_gh(&world);
    let other = world.teammate();
    see(&world, "a b");
    see(&other, "b c d");
    // Neither can push before both have fetched.
    let both_asked = std::sync::Barrier::new(2);
    let model = Model::new(&world, move |request| {
        both_asked.wait();
        answer(vec![page(["a-lesson", "the-same-lesson"][request.index], &request.ids())])
    });
    let start = |world: &World| {
        world
            .command(&[&MAINTAIN[..], &model.flags()].concat())
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap()
    };
    for child in [start(&world), start(&other)] {
        Run::from(child.wait_with_output().unwrap()).exits(0);
    }
    let pages = github.git(&["grep", "-h", "^count:", "wikiskill/wiki", "--", "wiki/patterns"]);
    assert_eq!((pages.as_str(), github.pulls().len()), ("count: 4", 1));
}

#[test]
fn a_proposal_is_a_labelled_pull_request_whose_model_text_stays_text() {
    let world = World::with_suite("a b c d", "a");
    let (github, _gh) = GitHub::with_gh(&world);
    let model = Model::new(&world, |request| match request.role.as_str() {
        "maintainer" => answer(vec![page("a-lesson", &request.ids())]),
        "proposer" => {
            let mut reply = appending(request, "Knows: b c\n```\n@team");
            (reply["output"]["title"], reply["output"]["reason"]) =
                ("Fixes #7 | now".into(), "Ask @team.\n\n1 < 2. Closes team/skills#8".into());
            reply
        }
        _ => obedient(request),
    });
    see(&world, "a b");
    let before = world.checkout_state();
    let run = model.run(&world, &TICK).exits(0).says("1 page created (https://github.com/team/skills/pull/1); change to changelog accepted (https://github.com/team/skills/pull/2)");
    assert_eq!(
        (run.stdout.lines().count(), run.stderr.as_str(), world.checkout_state()),
        (1, "", before)
    );
    let pull = &github.pulls()[1];
    assert_eq!(
        (&pull["title"], &pull["draft"], &pull["labels"]),
        (&json!("changelog: Fixes #\u{2060}7 | now"), &json!(false), &json!(["skill-proposal"]))
    );
    insta::with_settings!({ filters => vec![(r"(?m)^\{.*", "{…}"), (r"[0-9.]+s \|", "TIME |")] }, {
        insta::assert_snapshot!(pull["body"].as_str().unwrap(), @r###"
        **Accepted.** It is better on this suite: +50 points (90% interval +24 to +76; 2 cases won, 0 lost, 2 tied). Expect less than this, since the gate favours lucky runs: in simulation, a true +5 that is accepted shows as +13.

        ## Change

        Seen in 2 conversations since 2026-03-01. Adds about 5 tokens. The gate's verdict: accepted.

        The proposer's reason: Ask @&NoBreak;team. 1 \< 2. Closes team/skills#&NoBreak;8

        ````diff
        --- a/skills/changelog/SKILL.md
        +++ b/skills/changelog/SKILL.md
        @@ -4,3 +4,6 @@
         ---
         Start with "## Unreleased" and write one bullet per change.
         Knows: a
        +Knows: b c
        +```
        +@team
        ````

        ## Evidence

        - `a-lesson`, seen 2 (`session:ce5c50d9d582da5d`, `session:3fa84ea1e925ca33`): Something goes wrong. Do it the other way.

        ## Scores

        | arm | score | fired | runs | tokens/run | cost/run | time/run |
        | --- | --- | --- | --- | --- | --- | --- |
        | without | 0.00 | - | 4 | - | $0.010 | TIME |
        | incumbent | 0.25 | 100% | 12 | - | $0.010 | TIME |
        | candidate | 0.75 | 100% | 12 | - | $0.010 | TIME |

        | case | without | incumbent | candidate | note |
        | --- | --- | --- | --- | --- |
        | d | 0.00 | 0.00 | 0.00 | fired and was wrong |
        | a | 0.00 | 1.00 | 1.00 |  |
        | b | 0.00 | 0.00 | 1.00 |  |
        | c | 0.00 | 0.00 | 1.00 |  |

        Measured on scripted-1 through command.

        Regressions: none. Cost of the agent's runs: $0.28, cached runs included.

        <details><summary>Gate document</summary>

        ```json
        {…}
        ```

        </details>
        "###);
    });
    assert!(!github.git(&["log", "--format=%B", &github.branch(2)]).contains("#7"));
    model
        .run(&world, &TICK)
        .exits(0)
        .says("wiki unchanged; no proposal: changelog: a proposal is already open")
        .says("no model calls");

    github.merge(1, true);
    github.merge(2, true);
    see(&world, "c");
    model.run(&world, &MAINTAIN).exits(0);
    assert!(
        github.file(3, "wiki/skill-impact.md").contains(
            r"| #2 | a-lesson | 0.25 | 0.75 | 0.00 | accepted | [Fixes #&NoBreak;7 \| now]"
        )
    );
}

#[test]
fn a_fresh_clone_refuses_a_change_that_was_rejected_closed_and_deleted() {
    let world = World::ready_to_propose();
    let (github, _gh) = GitHub::with_gh(&world);
    Model::proposing(&world, &["Be careful."]).run(&world, &PROPOSE).exits(0);
    assert_eq!(
        (&github.pulls()[0]["draft"], &github.pulls()[0]["title"]),
        (&json!(true), &json!("[rejected] changelog: Add a rule"))
    );
    github.close(1);
    github.delete_branch(1);
    let fresh = world.teammate();
    let model = Model::proposing(&fresh, &["Be careful."]);
    model
        .run(&fresh, &["propose", "changelog", "--pr"])
        .exits(3)
        .says("this repeats the change of");
    assert!(
        model.calls_as("task") == 0
            && model.requests().pop().unwrap().prompt.contains("+Be careful.")
    );
    fresh.run(&["note", "More"]).exits(0);
    model.run(&fresh, &MAINTAIN).exits(0);
    assert!(
        github.file(2, "wiki/skill-impact.md").contains("| changelog | #1 |  |  |  |  | closed |")
    );
}

#[test]
fn delivery_resumes_at_the_step_that_failed() {
    let world = World::ready_to_propose();
    let (github, _gh) = GitHub::with_gh(&world);
    let model = Model::proposing(&world, &["Be careful."]);
    let hook = world.base.join("remote.git/hooks/pre-receive");
    write_script(&hook, "echo 'the remote is read-only' >&2; exit 1");
    model.run(&world, &PROPOSE).exits(3).says("git push");
    let calls = model.calls();
    // From here on only the second push, with the verdict, is refused.
    write_script(&hook, "read -r old rest; case $old in 000000*) ;; *) exit 1 ;; esac");
    github.state().failure = Some(("POST repos/team/skills/pulls", 403, "API rate limit exceeded"));
    model.run(&world, &PROPOSE).exits(3).says("rate limit");
    github.state().failure = Some(("issues/1/labels", 403, "Resource not accessible"));
    github.state().refuses_drafts = true;
    model.run(&world, &PROPOSE).exits(3).says("could not label");
    std::fs::remove_file(hook).unwrap();
    model.run(&world, &PROPOSE).exits(0).says("pull/1");
    assert_eq!(
        (
            github.pulls().len(),
            model.calls(),
            github.git(&["rev-list", "--count", &format!("main..{}", github.branch(1))])
        ),
        (1, calls, "2".into())
    );
    assert_eq!(github.pulls()[0]["title"], "[do not merge] [rejected] changelog: Add a rule");
}

#[test]
fn a_teammates_edit_survives_and_makes_the_verdict_stale() {
    for during_the_gate in [true, false] {
        let world = World::ready_to_propose();
        let (github, _gh) = GitHub::with_gh(&world);
        let other = std::sync::Arc::new(world.teammate());
        other.edit(SKILL, "one bullet", "a bullet");
        other.commit("A teammate's edit");
        let pusher = other.clone();
        let model = Model::new(&world, move |request| {
            if during_the_gate && request.role == "task" && request.index == 0 {
                pusher.git(&["push", "-q"]);
            }
            if request.role == "proposer" {
                appending(request, "Knows: b c")
            } else {
                obedient(request)
            }
        });
        model.run(&world, &PROPOSE).exits(0);
        other.git(&["push", "-q"]);
        model.run(&world, &TICK).exits(0).says("change to changelog accepted");
        assert!(
            github.pulls()[0]["title"].as_str().unwrap().starts_with("[stale]")
                && github.file(1, "evals/changelog/baseline.json").is_empty()
        );
        assert!(
            github.file(2, SKILL).contains("a bullet")
                && github.git(&["show", &format!("main:{SKILL}")]).contains("a bullet")
        );
    }
}

#[test]
fn two_proposals_merge_in_either_order() {
    for [first, second] in [[1, 2], [2, 1]] {
        let world = World::ready_to_propose();
        world.write("agents/review.md", "---\nname: review\ndescription: Reviews.\n---\nReview.\n");
        ["x", "y"].into_iter().for_each(|name| world.case("review", name, "", SAYS_RIGHT));
        world.add_page("reviews", "review", 1);
        world.commit("Add an agent");
        let (github, _gh) = GitHub::with_gh(&world);
        let model = Model::proposing(&world, &["Knows: b c", "Knows: x y"]);
        (0..2).for_each(|_| drop(model.run(&world, &PROPOSE).exits(0).says("accepted")));
        github.merge(first, true);
        github.merge(second, false);
        world.git(&["pull", "-q"]);
        world.run(&["lint", "--base", "HEAD~2"]).exits(0);
        world.run(&["note", "More"]).exits(0);
        model.run(&world, &MAINTAIN).exits(0);
        for row in ["| accepted |", "| merged |"] {
            assert_eq!(github.file(3, "wiki/skill-impact.md").matches(row).count(), 2);
        }
    }
}

#[test]
fn tick_closes_its_own_failed_draft_after_an_idle_week() {
    let world = World::ready_to_propose();
    let (github, _gh) = GitHub::with_gh(&world);
    let model = Model::proposing(&world, &["Be careful."]);
    model.run(&world, &TICK).exits(0).says("rejected");
    model.run(&world, &TICK).exits(0).never_says("closed");
    github.state().pulls[0]["updated_at"] = json!(chrono::Utc::now() - chrono::Days::new(8));
    model.run(&world, &TICK).exits(0).says("1 proposal closed").says("no new evidence");
    assert_eq!(github.pulls()[0]["state"], "closed");
}

#[test]
fn a_huge_change_still_fits_a_body_and_a_forks_pull_request_counts_for_nothing() {
    let world = World::ready_to_propose();
    let lines =
        |word: &str| (0..4_000).map(|number| format!("{word} {number}\n")).collect::<String>();
    world.write(SKILL, world.read(SKILL) + &lines("Before"));
    world.commit("Grow the skill");
    let (github, _gh) = GitHub::with_gh(&world);
    let rewritten = world.read(SKILL).replace("Before", "After");
    let model = Model::new(&world, move |request| match request.role.as_str() {
        "proposer" => {
            json!({ "output": { "action": "patch", "title": "Rewrite", "pages": ["a-lesson"], "text": rewritten } })
        }
        _ => obedient(request),
    });
    model.run(&world, &PROPOSE).exits(0).says("pull/1");
    github.state().pulls[0]["head"]["repo"]["full_name"] = "stranger/skills".into();
    world.run(&["propose", "--auto", "--pr", "--dry-run"]).exits(0).says("It would ask");
}

#[test]
fn every_call_names_the_origins_host() {
    let ssh = "case $3 in work) h=ghe.company.com ;; home) h=ssh.github.com ;; *) h=$3 ;; esac
               echo \"hostname $h\"";
    for (url, expected) in [
        ("https://github.company.com/team/skills.git", "github.company.com"),
        ("git@github.com.example.org:team/skills.git", "github.com.example.org"),
        ("https://github.com/team/skills", "github.com"),
        ("git@work:team/skills.git", "ghe.company.com"),
        ("ssh://git@home/team/skills", "github.com"),
        ("git@github.com-work:team/skills.git", "github.com"),
        ("git@intranet:team/skills.git", "intranet"),
    ] {
        let mut world = World::new();
        let (github, _gh) = GitHub::with_gh(&world);
        write_script(&world.base.join("bin/ssh"), ssh);
        let rewrite = format!("url.{}.insteadOf", world.base.join("remote.git").display());
        world.git(&["config", "--global", &rewrite, url]);
        world.git(&["remote", "set-url", "origin", url]);
        world.set("GH_HOST", "elsewhere.example.org");
        see(&world, "a b");
        Model::filing(&world, "a-lesson").run(&world, &MAINTAIN).exits(0).says("pull/1");
        let hosts = github.state().hosts.clone();
        assert!(hosts.iter().all(|host| host == expected), "{url}: {hosts:?}");
    }
}

/// Closed or merged pull requests from the past.
fn add_history(github: &GitHub, count: usize, branch: &str, merged: bool) {
    let repo = json!({ "full_name": "team/skills" });
    let merged_at = if merged { json!("2026-01-01T00:00:00Z") } else { json!(null) };
    let mut state = github.state();
    for _ in 0..count {
        let number = state.pulls.len() + 1;
        state.pulls.push(json!({
            "number": number, "state": "closed", "merged_at": merged_at, "labels": [],
            "body": "Words. ".repeat(2_500),
            "head": { "ref": branch, "sha": "0".repeat(40), "repo": repo }, "base": { "repo": repo },
        }));
    }
}

#[test]
fn a_long_history_of_pull_requests_is_not_listed() {
    for branch in ["a-feature", "wikiskill/wiki"] {
        let world = World::ready_to_propose();
        let (github, _gh) = GitHub::with_gh(&world);
        let model = Model::proposing(&world, &["Be careful."]);
        model.run(&world, &PROPOSE).exits(0);
        github.close(1);
        github.delete_branch(1);
        add_history(&github, 2_100, branch, true);
        github.state().listed = 0;
        let fresh = world.teammate();
        see(&fresh, "a b");
        model.run(&fresh, &MAINTAIN).exits(0).says("pull/2102");
        assert!(github.file(2_102, "wiki/skill-impact.md").contains("| #1 |  |  |  |  | closed |"));
        let listed = github.state().listed;
        assert!(listed <= 52, "{listed}");
    }
}

#[test]
fn a_proposal_that_could_not_be_labelled_is_still_known() {
    let world = World::ready_to_propose();
    let (github, _gh) = GitHub::with_gh(&world);
    github.state().refuses_labels = true;
    let model = Model::proposing(&world, &["Be careful."]);
    model.run(&world, &PROPOSE).exits(0).says("could not label");
    add_history(&github, 60, "a-feature", true);
    model.run(&world.teammate(), &PROPOSE).exits(0).says("already open");
    github.close(1);
    github.delete_branch(1);
    model.run(&world, &PROPOSE).exits(0).says("no new evidence");
}

#[test]
fn a_branch_in_the_way_of_ours_stops_nothing() {
    for blockers in
        [["wikiskill", "skill-proposal"], ["wikiskill/wiki/mine", "skill-proposal/changelog"]]
    {
        let world = World::ready_to_propose();
        let (github, _gh) = GitHub::with_gh(&world);
        for name in blockers {
            github.git(&["branch", name, "main"]);
        }
        let model = Model::proposing(&world, &["Knows: b c"]);
        see(&world, "a b");
        model.run(&world, &TICK).exits(0).says("pull/1").says("accepted");
        assert_eq!(github.branch(1), "wikiskill.wiki");
        let doctor = model.run(&world, &["doctor", "--pr"]);
        assert_eq!(doctor.stdout.contains("a branch `wikiskill`"), blockers[0] == "wikiskill");

        github.git(&["branch", "-D", blockers[0], blockers[1]]);
        see(&world, "c");
        model.run(&world, &TICK).exits(0).says("pull/1").says("already open");
        assert_eq!(github.pulls().len(), 2);
    }
}

#[test]
fn a_renamed_repository_and_a_fork_get_their_pull_requests() {
    for (facts, head, note) in [
        (json!({ "full_name": "crew/tools" }), "wikiskill/wiki", "renamed from team/skills"),
        (json!({ "full_name": "team/skills", "fork": true }), "team:wikiskill/wiki", "a fork"),
    ] {
        let world = World::new();
        let (github, _gh) = GitHub::with_gh(&world);
        github.state().repository = facts;
        let model = Model::filing(&world, "a-lesson");
        for names in ["a b", "c"] {
            see(&world, names);
            model.run(&world, &MAINTAIN).exits(0).says("pull/1");
        }
        assert_eq!(github.state().heads, [head]);
        model.run(&world, &["doctor", "--pr"]).says(note);
    }
}

#[test]
fn what_would_stop_a_delivery_is_named_before_any_spend() {
    for cause in ["cannot push to team/skills", "is archived", "git push", "GH_REPO names"] {
        let mut world = World::ready_to_propose();
        let (github, _gh) = GitHub::with_gh(&world);
        match cause {
            "is archived" => github.state().repository["archived"] = true.into(),
            "git push" => {
                world.git(&["config", "remote.origin.receivepack", "echo denied >&2; exit 1; :"]);
            }
            "GH_REPO names" => world.set("GH_REPO", "ghe.company.com/team/skills"),
            _ => github.state().repository["permissions"]["push"] = false.into(),
        }
        see(&world, "a b");
        let model = Model::proposing(&world, &["Knows: b c"]);
        assert_ne!(model.run(&world, &TICK).says(cause).code, Some(0));
        assert_eq!(model.calls(), 0);
        model.run(&world, &["doctor", "--pr"]).exits(1).says(cause);
    }
}

#[test]
fn a_body_that_lags_behind_the_last_push_is_brought_up_to_date() {
    let world = World::new();
    let (github, _gh) = GitHub::with_gh(&world);
    let model = Model::filing(&world, "a-lesson");
    see(&world, "a b");
    model.run(&world, &MAINTAIN).exits(0);
    see(&world, "c");
    github.state().failure = Some(("PATCH", 502, "Bad gateway"));
    model.run(&world, &MAINTAIN).exits(0).says("could not update");
    model.run(&world, &MAINTAIN).exits(0);
    assert!(github.pulls()[0]["body"].as_str().unwrap().contains("(new; seen 3)"));
}

#[test]
fn a_recorded_gate_becomes_a_pull_request_and_leaves_the_checkout_alone() {
    let world = World::ready_to_propose();
    world.write("skills/changelog/old.md", "Old.");
    world.commit("Add a reference");
    let (github, _gh) = GitHub::with_gh(&world);
    world.teach("a b c");
    std::fs::remove_file(world.repo.join("skills/changelog/old.md")).unwrap();
    world.write("skills/changelog/new.md", "New.");
    let before = world.checkout_state();
    let model = Model::new(&world, obedient);
    for _ in 0..2 {
        let gate = ["eval", "gate", "changelog", "--record", "--pr"];
        model.run(&world, &gate).exits(0).says("Review https://github.com/team/skills/pull/1");
    }
    assert_eq!(world.checkout_state(), before);
    github.merge(1, true);
    let merged = world.teammate();
    let skill = |world: &World| crate::common::files(&world.repo.join("skills"));
    assert_eq!(skill(&merged), skill(&world));
    assert!(merged.read("evals/changelog/baseline.json").contains("0.75"));
    model.run(&merged, &["eval", "gate", "changelog"]).exits(0).says("measured earlier");
}

#[test]
fn the_workflow_needs_no_variable() {
    let mut world = World::new();
    world.set("WIKISKILL_GIT", "https://example.org/wikiskill.git");
    world.run(&["init", "--workflow"]).exits(0);
    let text = world.read(".github/workflows/wikiskill.yml");
    let workflow: serde_json::Value = serde_yaml::from_str(&text).unwrap();
    let pinned = json!({
        "WIKISKILL_GIT": "https://example.org/wikiskill.git",
        "WIKISKILL_REV": concat!("v", env!("CARGO_PKG_VERSION")),
    });
    assert_eq!(workflow["env"], pinned);
    assert_eq!(workflow["on"]["push"]["branches"], json!(["main"]));
    assert!(workflow["on"]["pull_request"]["paths"].is_array());
    assert!(text.contains("actions/cache") && !text.contains("vars."));
}
