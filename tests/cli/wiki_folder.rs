//! A repository that has a `wiki/` of its own.

use crate::common::World;
use crate::common::model::{Model, answer, page};
use crate::common::suite::{SKILL, appending, obedient};

const THEIRS: &str = "# Our handbook\n";

fn model(world: &World) -> Model {
    Model::new(world, |request| match request.role.as_str() {
        "maintainer" => answer(vec![page("a-lesson", &request.ids())]),
        "proposer" => appending(request, "Knows: a b c"),
        _ => obedient(request),
    })
}

#[test]
fn a_file_that_is_not_ours_is_never_overwritten() {
    for (path, is_committed) in
        [("wiki/index.md", true), ("wiki/index.md", false), ("wiki/logs.md", true)]
    {
        let world = World::new();
        world.write(path, THEIRS);
        if is_committed {
            world.commit("Add a handbook");
        }
        world.run(&["note", "Tag last"]).exits(0);
        let model = model(&world);
        model.run(&world, &["maintain"]).exits(2).says("is not wikiskill's");
        world.run(&["index"]).exits(2).says("wikiskill init");
        assert_eq!(model.calls(), 0);

        world.run(&["init"]).exits(0).says("skill-wiki/index.md");
        model.run(&world, &["maintain"]).exits(0).says("skill-wiki/patterns/a-lesson.md");
        world.run(&["lint"]).exits(0).says("1 page");
        assert_eq!(world.wiki().len(), 1);
        assert_eq!(world.read(path), THEIRS);
    }
}

#[test]
fn the_whole_loop_keeps_to_the_named_folder() {
    let world = World::with_suite("a b c d", "a");
    world.write("wikiskill.toml", "wiki = './docs/lessons/'");
    world.run(&["init"]).exits(0);
    world.commit("Set up");
    world.conversation("one").corrected("No, not like that").save();
    let report = model(&world).run(&world, &["tick", "--json"]).exits(0).json();
    world.git(&["merge", "--quiet", report["propose"]["branch"].as_str().unwrap()]);
    model(&world).run(&world, &["tick"]).exits(0);
    assert!(world.read("docs/lessons/skill-impact.md").contains("| merged |"));
    assert!(!world.repo.join("wiki").exists());
    world.run(&["lint"]).exits(0);

    world.write(SKILL, world.read(SKILL) + "Read docs/lessons/index.md first.\n");
    world.run(&["lint"]).exits(1).says("points the working agent at the wiki");
    for folder in ["..", "", ".git/wiki", "skills", "/tmp"] {
        world.write("wikiskill.toml", format!("wiki = '{folder}'"));
        world.run(&["status"]).exits(2).says("a folder of its own");
    }
}

#[test]
fn init_leaves_any_other_use_of_the_folder_alone() {
    let submodule = (".gitmodules", "[submodule \"wiki\"]\n\tpath = wiki\n");
    for (path, text) in [
        ("wiki/Home.md", THEIRS),
        ("wiki/patterns/singleton.md", THEIRS),
        ("wiki", THEIRS),
        submodule,
    ] {
        let world = World::new();
        world.write(path, text);
        world.run(&["init"]).exits(0).says("skill-wiki/index.md");
        world.run(&["lint"]).exits(0);
        assert!(!world.repo.join("wiki/index.md").exists());
    }
}

#[test]
fn a_wiki_that_git_ignores_draws_a_warning() {
    let world = World::new();
    world.write(".gitignore", "wiki/\n");
    world.run(&["scan"]).exits(0).says("git ignores wiki/patterns/");
}
