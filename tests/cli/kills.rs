//! A kill at every boundary between two writes, followed by a rerun.

use std::path::Path;

use serde_json::json;

use crate::common::model::Model;
use crate::common::{Run, World, files, write};

/// What a person can see: the files, and each branch's subjects and files. Ids that follow from the clock are left out.
fn visible(world: &World) -> String {
    let branches = world.git(&["for-each-ref", "--format=%(refname)", "refs/heads"]);
    let of_branch = |branch: &str| world.git(&["log", "--format=%s", "--name-status", branch]);
    let names = world.checkout_state().into_keys().collect::<Vec<_>>().join("\n");
    let tracked = world.wiki().into_iter().filter(|(path, _)| path != "logs.md" && !path.starts_with("proposals/"));
    let waiting = world.json(&["status"])["records"].to_string();
    branches
        .lines()
        .map(of_branch)
        .chain([names, waiting])
        .chain(tracked.map(|(_, text)| text))
        .collect::<Vec<_>>()
        .join("\n")
}

fn survives_every_kill(world: &World, model: &Model, arguments: &[&str]) {
    let arguments = [arguments, &["--jobs", "1"], &model.flags()].concat();
    let start = files(&world.repo);
    let restore = || {
        std::fs::remove_dir_all(&world.repo).unwrap();
        start.iter().for_each(|(path, bytes)| write(&world.repo.join(Path::new(path)), bytes));
        model.calls()
    };
    let before = restore();
    world.run(&arguments).exits(0);
    let (undisturbed, calls) = (visible(world), model.calls() - before);
    for point in 0.. {
        let before = restore();
        if Run::from(world.command(&arguments).env("WIKISKILL_FAIL_AT", point.to_string()).output().unwrap())
            .code
            .is_some()
        {
            assert!(point > 0, "no fail point was reached");
            return;
        }
        world.run(&arguments).exits(0);
        assert_eq!(visible(world), undisturbed, "killed at point {point}");
        assert!(model.calls() - before <= calls + 1, "point {point}: more than the call in flight was paid for twice");
    }
}

fn with_traces() -> World {
    let world = World::new();
    ["a", "b"]
        .into_iter()
        .for_each(|name| drop(world.conversation(name).wrong_flag().corrected("No, not that").save()));
    world
}

#[test]
fn scan_and_maintain() {
    for command in ["scan", "maintain"] {
        let world = with_traces();
        survives_every_kill(&world, &Model::filing(&world, "a-lesson"), &[command]);
    }
}

#[test]
fn a_recorded_gate() {
    let world = World::with_suite("a b c", "");
    world.teach("a b c");
    survives_every_kill(&world, &Model::proposing(&world, &[]), &["eval", "gate", "changelog", "--record"]);
}

#[test]
fn propose() {
    let world = World::ready_to_propose();
    survives_every_kill(&world, &Model::proposing(&world, &["Knows: b c d"]), &["propose", "--auto"]);
}

#[test]
fn evolve() {
    let world = World::new();
    let task = |(split, word)| {
        format!("{}\n", json!({ "prompt": format!("Say {word} for {split}: x"), "expected": "right", "split": split }))
    };
    world.write(
        "tasks.jsonl",
        [("train", "one thing"), ("validation", "what comes next"), ("test", "the last word")].map(task).concat(),
    );
    let arguments =
        ["evolve", "changelog", "--tasks", "tasks.jsonl", "--iterations", "1", "--test-runs", "1", "--gate", "strict"];
    survives_every_kill(&world, &Model::proposing(&world, &["Knows: x"]), &arguments);
}
