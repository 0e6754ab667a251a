//! The real binary, with scripted models. Nothing here needs a network or an account.

#[path = "../common/mod.rs"]
mod common;

mod agents;
mod boundary;
mod faults;
mod lint;
mod maintain;
mod scan;
mod settings;
