//! Kills and races.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::common::model::{Model, answer, page};
use crate::common::{Run, World};

/// Enough for three packets and several pages.
fn busy_world() -> (World, Model) {
    let world = World::new();
    for number in 0..70 {
        world
            .conversation(&format!("c{number}"))
            .wrong(&format!("--{}", ["a", "b", "c"][number % 3]))
            .corrected(&format!("No, topic-{}", number % 4))
            .save();
    }
    let model = Model::new(&world, |request| {
        let mut pages: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (id, text) in request.records() {
            pages.entry(text.find("topic-").map_or("flags", |at| &text[at..at + 7]).to_owned()).or_default().push(id);
        }
        let edits =
            serde_json::json!([{ "op": "append", "content": format!("Seen with {} others.", request.ids().len()) }]);
        let with_edits = |(slug, ids): (&String, &Vec<String>)| {
            let mut page = page(slug, ids);
            page["edits"] = edits.clone();
            page
        };
        answer(pages.iter().map(with_edits).collect())
    });
    (world, model)
}

fn drain(world: &World, model: &Model) -> Command {
    let mut command = world.command(&["maintain", "--drain"]);
    command.args(model.flags()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn pages(world: &World) -> BTreeMap<String, String> {
    world.wiki().into_iter().filter(|(path, _)| path != "logs.md").collect()
}

#[test]
fn a_kill_at_any_moment_changes_nothing_in_the_end() {
    let (world, model) = busy_world();
    let started = Instant::now();
    Run::from(drain(&world, &model).output().unwrap()).exits(0);
    let (length, undisturbed, calls) = (started.elapsed(), pages(&world), model.calls());
    let kills: u32 = std::env::var("WIKISKILL_TEST_KILLS").map_or(12, |kills| kills.parse().unwrap());
    for moment in 0..kills {
        world.delete_store();
        world.git(&["clean", "-qfd"]);
        let before = model.calls();
        let mut child = drain(&world, &model).spawn().unwrap();
        std::thread::sleep(length * moment / kills + Duration::from_millis(1));
        child.kill().unwrap();
        child.wait().unwrap();
        Run::from(drain(&world, &model).output().unwrap()).exits(0);
        assert_eq!(pages(&world), undisturbed, "killed at {moment} of {kills}");
        assert!(model.calls() - before <= calls + 1, "more than the call in flight was paid for twice");
    }
}

#[test]
fn runs_at_once_wait_or_exit_3_and_count_nothing_twice() {
    let (world, model) = busy_world();
    let children: Vec<_> = (0..8).map(|_| drain(&world, &model).spawn().unwrap()).collect();
    for run in children.into_iter().map(|child| Run::from(child.wait_with_output().unwrap())) {
        assert!(
            run.code == Some(0) || run.code == Some(3) && run.stderr.contains("holds this repository's lock"),
            "{run}"
        );
    }
    assert_eq!((model.calls(), world.page("flags")["count"].take()), (3, 70.into()));
}

#[test]
fn a_held_lock_exits_3() {
    let world = World::new();
    let _held = wikiskill::store::Lock::acquire(&world.repo.join(".git/wikiskill")).unwrap();
    world.run(&["scan"]).exits(3).says("holds this repository's lock");
}

#[test]
fn a_damaged_or_newer_store_says_what_to_do() {
    let world = World::new();
    world.json(&["scan"]);
    let path = world.repo.join(".git/wikiskill/store.sqlite");
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    world.run(&["scan"]).exits(2).says("from a newer wikiskill");
    std::fs::write(&path, "not a database ".repeat(500)).unwrap();
    world.run(&["scan"]).exits(3).says("the local store is damaged");
}

#[test]
fn links_lead_no_read_or_write_out_of_the_repository() {
    let world = World::new();
    std::fs::create_dir(world.base.join("outside")).unwrap();
    std::os::unix::fs::symlink(world.base.join("outside"), world.repo.join("wiki")).unwrap();
    world.run(&["note", "A lesson"]).exits(0);
    Model::filing(&world, "a-lesson").run(&world, &["maintain"]).exits(2).says("leads out of the repository");
    assert_eq!(std::fs::read_dir(world.base.join("outside")).unwrap().count(), 0);
}

#[test]
fn a_disk_that_refuses_writes_loses_nothing() {
    let (world, model) = busy_world();
    world.run(&["status"]).exits(0);
    let limited = ["-c", r#"trap '' XFSZ; ulimit -f 64; exec "$0" scan"#, env!("CARGO_BIN_EXE_wikiskill")];
    Run::from(world.program("sh", &limited).output().unwrap()).exits(3).says("disk");
    Run::from(drain(&world, &model).output().unwrap()).exits(0);
    assert_eq!(world.page("flags")["count"], 70);
}

#[test]
fn worktrees_shallow_clones_a_detached_head_and_other_scripts_all_work() {
    for kind in ["worktree", "shallow", "detached"] {
        let mut world = World::ready_to_propose();
        let other = world.base.join("work/技能 и навыки");
        let (path, url) = (other.to_str().unwrap(), format!("file://{}", world.repo.display()));
        match kind {
            "worktree" => world.git(&["worktree", "add", "-q", "-b", "side", path]),
            "shallow" => world.git(&["clone", "-q", "--depth", "1", &url, path]),
            _ => world.git(&["clone", "-q", ".", path]) + &world.git(&["-C", path, "checkout", "-q", "--detach"]),
        };
        world.repo = other;
        world.conversation("a").corrected("No, the removal goes on top").save();
        let model = Model::proposing(&world, &["Knows: b c d"]);
        model.run(&world, &["tick"]).exits(0).says("1 page updated").says("change to changelog accepted");
        world.run(&["lint"]).exits(0);
    }
}
