use crate::common::{World, copy, files};
use crate::corpus;

/// A copy of one of the corpus's repositories, with every folder that holds items as an item root.
fn checkout(path: &std::path::Path) -> World {
    let world = World::empty();
    copy(path, &world.repo);
    let root = |path: &String| {
        ["skills/", "commands/", "agents/"]
            .iter()
            .filter_map(|kind| path.find(kind))
            .min()
            .map(|at| format!("./{}", &path[..at]))
    };
    let roots: std::collections::BTreeSet<String> =
        files(path).keys().filter_map(root).chain(["plugins/*".into(), ".".into()]).collect();
    world.write("wikiskill.toml", format!("item_roots = {:?}", Vec::from_iter(roots)));
    world
}

#[test]
fn every_suite_loads_unless_the_plugin_evaluator_would_refuse_it() {
    let repositories = ["suites/plugin-eval", "suites/skill-creator"]
        .into_iter()
        .flat_map(|format| corpus(format).read_dir().unwrap());
    for path in repositories.map(|entry| entry.unwrap().path()) {
        let run = checkout(&path).run(&["lint", "--json"]);
        println!("{}: {} cases", path.display(), run.json()["cases"]);
        if path.ends_with("febradc-github__yolo-dag") {
            run.exits(1).says("`schema_version` is missing").says("evals/smoke/case.yaml");
        } else {
            assert!(run.exits(0).json()["cases"].as_u64() > Some(0), "{}", path.display());
        }
    }
}

#[test]
fn every_item_is_read() {
    let world = World::empty();
    let items = files(&corpus("items"));
    for (number, (path, bytes)) in items.iter().enumerate() {
        world.write(
            &if path.ends_with("SKILL.md") {
                format!("skills/s{number}/SKILL.md")
            } else {
                format!("commands/c{number}.md")
            },
            bytes,
        );
    }
    assert_eq!(world.json(&["lint"])["items"], items.len());
}
