//! Puts items and cases through the privacy filter before anything is spent. The supervisor would
//! refuse the call anyway, but only here is it known which of the repository's files is at fault.

use std::path::Path;

use crate::agent::Filter;
use crate::base::error::Result;
use crate::eval::suite::{Case, Check, without_suites};
use crate::git::{Tree, join};
use crate::item::Bundle;

pub(crate) fn check_item(filter: &Filter, bundle: &Bundle) -> Result<()> {
    filter.check_text(&bundle.item.path, &bundle.item.name)?;
    for (path, file) in &without_suites(&bundle.files) {
        filter.check_file(join(bundle.item.folder(), path), path, &file.bytes)?;
    }
    Ok(())
}

/// `root` is the checkout, in which the case's files are looked up for the error.
pub(crate) fn check_case(filter: &Filter, root: &Path, case: &Case) -> Result<()> {
    let Err(refusal) = check_parts(filter, case) else { return Ok(()) };
    let files = Tree::Working(root).files(&case.source, &|_| false).unwrap_or_default();
    for (path, file) in files {
        filter.check_file(join(&case.source, &path), &path, &file.bytes)?;
    }
    Err(refusal)
}

/// All of a case that the agent or a judge may be shown.
fn check_parts(filter: &Filter, case: &Case) -> Result<()> {
    let source = &case.source;
    filter.check_text(format_args!("the prompt of {source}"), &case.prompt)?;
    filter.check_text(format_args!("the system prompt of {source}"), &case.system)?;
    for (name, value) in &case.env {
        filter.check_text(format_args!("`env` of {source}"), &format!("{name}={value}"))?;
    }
    for (path, file) in case.fixtures.iter().chain(&case.support) {
        filter.check_file(format_args!("`{path}` of {source}"), path, &file.bytes)?;
    }
    for canned in &case.canned {
        filter.check_text(format_args!("a canned output of {source}"), &canned.result.output)?;
    }
    if let Some(branch) = case.repository.as_ref().and_then(|pin| pin.branch.as_ref()) {
        filter.check_text(format_args!("the branch of {source}"), branch)?;
    }
    for grader in &case.graders {
        let place = format!("the grader `{}` of {source}", grader.name);
        match &grader.check {
            Check::Llm { criteria, .. } => filter.check_text(&place, criteria)?,
            Check::Baseline { criteria, reference } => {
                filter.check_text(&place, criteria)?;
                filter.check_text(&place, reference)?;
            }
            _ => {}
        }
    }
    Ok(())
}
