//! Finds the trace files of each source, and stamps them without opening them.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::base::config::{Format, Source};
use crate::base::error::{self, Result};
use crate::base::hash::Hash;
use crate::trace;
use crate::workspace::Workspace;

#[derive(Debug)]
pub(crate) struct Trace {
    pub id: Hash,
    pub format: Format,
    pub path: PathBuf,
    /// One conversation of a file that holds many.
    pub part: Option<String>,
    /// Differs whenever the file may have changed. It is compared, never ordered, so no clock
    /// matters.
    pub stamp: Hash,
    /// Stands in for the time of an event that has none.
    pub modified: DateTime<Utc>,
}

/// A source that the operator named must exist; a default one need not.
pub(crate) fn sources(
    workspace: &Workspace,
    named: &[Source],
    problems: &mut Vec<String>,
) -> Result<Vec<Source>> {
    if named.is_empty() {
        Ok(default_sources(workspace, problems))
    } else {
        named_sources(workspace, named)
    }
}

pub(crate) fn find(
    workspace: &Workspace,
    sources: &[Source],
    problems: &mut Vec<String>,
) -> Vec<Trace> {
    let paths = walk(sources, problems);
    stamp_all(paths, workspace.host.now, problems)
}

fn named_sources(workspace: &Workspace, named: &[Source]) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for Source { format, path } in named {
        let path = workspace.host.expand(path).canonicalize().map_err(|cause| {
            error::input(
                format!("cannot read the source {}: {cause}", path.display()),
                "check the path after `--source FORMAT=`",
            )
        })?;
        sources.push(Source { format: *format, path });
    }
    Ok(sources)
}

/// The agents' own folders and the profile's sources, as far as they exist.
fn default_sources(workspace: &Workspace, problems: &mut Vec<String>) -> Vec<Source> {
    let mut candidates = trace::default_sources(&workspace.host);
    if let Some(profile) = &workspace.profile {
        for source in &profile.sources {
            if !source.path.exists() {
                let path = source.path.display();
                problems.push(format!("the profile's source {path} does not exist"));
            }
            candidates.push(source.clone());
        }
    }
    let mut sources = Vec::new();
    for Source { format, path } in candidates {
        if let Ok(path) = path.canonicalize() {
            sources.push(Source { format, path });
        }
    }
    sources
}

fn walk(sources: &[Source], problems: &mut Vec<String>) -> Vec<(Format, PathBuf)> {
    let mut paths = Vec::new();
    for &Source { format, path: ref root } in sources {
        for entry in WalkDir::new(root).follow_links(true) {
            match entry {
                Ok(entry)
                    if entry.file_type().is_file()
                        && (entry.depth() == 0 || trace::reader(format).is_trace(entry.path())) =>
                {
                    paths.push((format, entry.into_path()));
                }
                Ok(_) => {}
                Err(cause) => problems.push(cause.to_string()),
            }
        }
    }
    paths
}

fn stamp_all(
    paths: Vec<(Format, PathBuf)>,
    now: DateTime<Utc>,
    problems: &mut Vec<String>,
) -> Vec<Trace> {
    let mut traces = Vec::new();
    let mut whole = Vec::new();
    for (format, path) in paths {
        match trace::reader(format).parts(&path) {
            Some(Ok(parts)) => {
                for (part, stamp) in parts {
                    traces.push(Trace::new(format, path.clone(), Some(part), (stamp, now)));
                }
            }
            Some(Err(cause)) => problems.push(format!("cannot read {}: {cause:#}", path.display())),
            None => whole.push((format, path)),
        }
    }
    traces.par_extend(whole.into_par_iter().with_min_len(256).filter_map(|(format, path)| {
        stamp(&path).map(|stamp| Trace::new(format, path, None, stamp))
    }));
    let mut seen = HashSet::new();
    traces.retain(|trace| seen.insert(trace.id));
    traces
}

impl Trace {
    fn new(
        format: Format,
        path: PathBuf,
        part: Option<String>,
        (stamp, modified): (Hash, DateTime<Utc>),
    ) -> Self {
        let id = trace::source_id(format, &path, part.as_deref());
        Self { id, format, path, part, stamp, modified }
    }
}

/// A file's stamp and the time of its last change. None if it is empty, or has just been deleted.
pub(crate) fn stamp(path: &Path) -> Option<(Hash, DateTime<Utc>)> {
    let file = path.metadata().ok().filter(|file| file.len() > 0)?;
    let facts = [
        file.len().cast_signed(),
        file.ino().cast_signed(),
        file.mtime(),
        file.mtime_nsec(),
        file.ctime(),
        file.ctime_nsec(),
    ];
    Some((
        Hash::of([facts.map(i64::to_le_bytes).as_flattened()]),
        DateTime::from_timestamp(file.mtime(), 0).unwrap_or_default(),
    ))
}
