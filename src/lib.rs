//! Turns coding agents' traces into a wiki of patterns, and the wiki into measured skill changes.
//!
//! `docs/architecture.md` has the map and the invariants. The library never prints and never reads
//! the environment: the binary hands it a [`config::Host`] and renders what comes back.

// Compositions and views.
pub mod doctor;
pub mod evolve;
pub mod lint;
pub mod report;
pub mod status;
pub mod tick;

// The steps.
pub mod draft;
pub mod maintain;
pub mod propose;
pub mod retire;
pub mod setup;

// To the working tree, a branch or a pull request.
pub mod deliver;

// From sources to stored records, from suites to verdicts, and from uses to effects.
pub mod effect;
pub mod eval;
pub mod scan;

// One checkout, opened.
pub mod checkout;

// Readers, pages, back ends and SQLite.
pub mod agent;
pub mod store;
pub mod trace;
pub mod wiki;

// Scrub rules, items and git.
pub mod boundary;
pub mod item;
pub mod repo;

// The shared vocabulary.
pub mod config;
pub mod edit;
pub mod error;
pub mod fail;
pub mod frontmatter;
pub mod hash;
pub mod process;
pub mod progress;
pub mod record;
pub mod text;
