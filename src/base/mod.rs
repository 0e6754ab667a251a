//! The vocabulary that every other module shares.

pub(crate) mod config;
pub(crate) mod diff;
pub(crate) mod edit;
pub(crate) mod error;
pub(crate) mod fail_points;
pub(crate) mod frontmatter;
pub(crate) mod hash;
pub(crate) mod history;
pub(crate) mod ids;
pub(crate) mod pattern;
pub(crate) mod process;
pub(crate) mod progress;
pub(crate) mod record;
pub(crate) mod text;
pub(crate) mod wiki_folder;
