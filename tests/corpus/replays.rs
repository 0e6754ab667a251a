//! Each format's real failures, replayed on a scripted agent.

use serde_json::json;

use crate::common::World;
use crate::common::model::Model;
use crate::corpus;

const MOST_CASES: usize = 10;

#[test]
fn every_format_with_results_gives_well_formed_replays() {
    for folder in [
        "transcripts/claude",
        "transcripts/codex",
        "transcripts/gemini",
        "more-transcripts/pi",
        "more-transcripts/copilot",
    ] {
        let format = folder.rsplit('/').next().unwrap();
        let world = World::with_instructions("CLAUDE.md");
        world.profile(&format!("own = ['/']\nsources = ['{format}={}']", corpus(folder).display()));
        world.run(&["init", "--yes"]).exits(0);
        let records = failures(&world);
        assert!(!records.is_empty(), "{format}");
        for record in &records {
            world.staged_case("CLAUDE_md", record, json!({ "replay": { "record": record } }));
        }
        let model = Model::new(&world, |_| json!({ "text": "Done." }));
        let run = model.run(&world, &["eval", "run", "CLAUDE.md", "--runs", "1"]).exits(0);
        assert!(10 * model.calls() >= 9 * 2 * records.len(), "{format}: {run}");
        let mut results = Vec::new();
        for request in model.requests() {
            let history = request.history.as_array().unwrap();
            let last = history.last().unwrap();
            assert_eq!(history[0]["role"], "user", "{format}");
            assert!(last["role"] == "user" || last["tool_calls"].is_array(), "{format}: {last}");
            for call in history.iter().filter_map(|one| one["tool_calls"].as_array()).flatten() {
                assert!(call["input"].is_object(), "{format}: {call}");
                if call["failed"].is_null() {
                    results.push(call["result"].as_str().unwrap().len());
                }
            }
        }
        let empty = results.iter().filter(|length| **length == 0).count();
        assert!(2 * empty <= results.len(), "{format} has lost its results");
    }
}

/// The ids of records whose signal is a call that failed or was refused.
fn failures(world: &World) -> Vec<String> {
    let store = rusqlite::Connection::open(world.repo.join(".git/wikiskill/store.sqlite")).unwrap();
    let sql = "
        SELECT printf('%016x', id) FROM records
        WHERE signal IN ('refusal', 'misuse', 'repeated', 'tool-error', 'missing-file', 'file-error')
        ORDER BY id";
    let mut statement = store.prepare(sql).unwrap();
    let ids = statement.query_map([], |row| row.get(0)).unwrap();
    ids.take(MOST_CASES).map(Result::unwrap).collect()
}
