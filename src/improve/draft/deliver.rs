//! Hands the kept cases over: into the working tree, or as a pull request.

use super::{BRANCH_PREFIX, Report};
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::base::text::count;
use crate::deliver::{Branch, Delivery, Destination, branch_name};
use crate::git::Changes;
use crate::wiki::escape_markdown;

pub(crate) fn deliver(
    destination: &Destination,
    report: &Report,
    files: Changes,
) -> Result<Option<Delivery>> {
    if !destination.uses_pull_requests() {
        destination.workspace.repo.write(&files)?;
        return Ok(None);
    }
    let title = format!("{}: add {}", report.item, count(report.kept.len(), "drafted case"));
    let body = format!(
        "A model wrote these cases, and each was tried out. Check that each asks for what you \
         want.\n\n{}\n{}\n",
        report.table().markdown(),
        escape_markdown(&report.remarks().join(" "))
    );
    let name = branch_name(BRANCH_PREFIX, &report.item, &Hash::of(files.keys()).to_string()[..8]);
    let branch = Branch {
        name,
        base: destination.base()?,
        commits: vec![(files, title.clone())],
        title,
        body,
        label: "eval-suite",
        draft: false,
    };
    destination.land(&branch, |_, _| Ok(Changes::new())).map(Some)
}
