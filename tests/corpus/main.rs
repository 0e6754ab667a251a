//! Other people's real transcripts, suites and items, read in place from `$WIKISKILL_CORPUS`.

#[path = "../common/mod.rs"]
mod common;

mod credentials;
mod replays;
mod suites;
mod transcripts;

use std::path::PathBuf;

fn corpus(path: &str) -> PathBuf {
    let root =
        std::env::var_os("WIKISKILL_CORPUS").expect("WIKISKILL_CORPUS names the corpus folder");
    PathBuf::from(root).join(path).canonicalize().unwrap()
}
