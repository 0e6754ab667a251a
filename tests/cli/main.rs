//! The real binary, with scripted models. Nothing here needs a network or an account.

#[path = "../common/mod.rs"]
mod common;

mod admission;
mod agents;
mod aim;
mod answers;
mod boundary;
mod caps;
mod copies;
mod draft;
mod edits;
mod eval;
mod evolve;
mod faults;
mod gate;
mod golden;
mod instruction_runs;
mod instruction_setup;
mod instructions;
mod items;
#[cfg(feature = "fail-points")]
mod kills;
mod limits;
mod lint;
mod maintain;
mod manual;
#[cfg(feature = "fail-points")]
mod memories;
mod more_agents;
mod nights;
mod no_worse;
mod outages;
mod places;
mod privacy;
mod properties;
mod proposals;
mod propose;
mod pulls;
mod recurring;
mod released;
mod replay;
mod repository;
mod retire;
mod scan;
mod sent;
mod series;
mod settings;
mod setup;
mod sifter;
mod sources;
mod store;
mod suites;
mod trim;
mod turns;
#[cfg(feature = "fail-points")]
mod typed;
mod views;
mod wiki_folder;
