//! Our binary through the real agent CLIs, against scripted servers on loopback.
//! `make contract` installs the programs and names their folder in `$WIKISKILL_TOOLS`.

#[path = "../common/mod.rs"]
mod common;

mod claude;
mod http;
mod instructions;
mod logins;
mod messages;
mod oracle;
mod others;
mod outputs;
mod providers;
mod replay;
mod whole_loop;

use std::path::PathBuf;

use common::World;

/// Puts a real program on the world's PATH.
fn install(world: &World, program: &str) {
    let tools = std::env::var_os("WIKISKILL_TOOLS").expect("run this with `make contract`");
    let path = PathBuf::from(tools).join(program).canonicalize().expect(program);
    std::os::unix::fs::symlink(path, world.base.join("bin").join(program)).unwrap();
}
