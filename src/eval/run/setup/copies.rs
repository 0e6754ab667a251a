//! Copies of the repository for cases to run in. Making one costs seconds and tidying one costs
//! milliseconds, so a copy is used again by the next run.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use tempfile::TempDir;
use walkdir::WalkDir;

use super::left_out::LeftOut;
use crate::agent::Supervisor;
use crate::base::error::Result;
use crate::git::{Blob, File, Repo, commit_everything};

/// Git hashes a file again at every `git status` if it is as new as the index.
const FILE_TIME: Duration = Duration::from_secs(1_700_000_000);

pub(super) struct Copies {
    repository: PathBuf,
    left_out: LeftOut,
    /// By commit.
    idle: Mutex<HashMap<String, Vec<Copy>>>,
}

pub(super) struct Copy {
    commit: String,
    /// Its files are in `workspace` here while no run has them.
    parking: TempDir,
    clean: HashMap<String, Stamp>,
    blobs: HashMap<String, Blob>,
    /// The files of its `.git`, but for the objects.
    git_files: HashMap<String, File>,
}

/// Differs whenever anything has written to the path.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Stamp {
    Folder { mode: u32 },
    File { size: u64, changed: (i64, i64) },
    Other { changed: (i64, i64) },
}

/// How a workspace differs from a clean copy, or from an empty folder.
#[derive(Default)]
pub(super) struct Difference {
    /// The plain files that are new or changed, with their sizes.
    pub files: BTreeMap<String, u64>,
    /// The same for links and folders.
    pub others: Vec<String>,
    pub deleted: Vec<String>,
}

fn stamp(metadata: &std::fs::Metadata) -> Stamp {
    let changed = (metadata.ctime(), metadata.ctime_nsec());
    if metadata.is_dir() {
        Stamp::Folder { mode: metadata.mode() }
    } else if metadata.is_file() {
        Stamp::File { size: metadata.len(), changed }
    } else {
        Stamp::Other { changed }
    }
}

/// Links are not followed: the agent may have made them.
fn list(workspace: &Path) -> HashMap<String, Stamp> {
    let mut stamps = HashMap::new();
    for entry in WalkDir::new(workspace).min_depth(1).into_iter().flatten() {
        if let Ok(path) = entry.path().strip_prefix(workspace)
            && let Ok(metadata) = entry.path().symlink_metadata()
        {
            stamps.insert(path.to_string_lossy().into_owned(), stamp(&metadata));
        }
    }
    stamps
}

impl Difference {
    pub(super) fn of(workspace: &Path, copy: Option<&Copy>) -> Self {
        let mut now = list(workspace);
        let mut difference = Self::default();
        for (path, clean) in copy.iter().flat_map(|copy| &copy.clean) {
            match now.get(path) {
                None => difference.deleted.push(path.clone()),
                Some(stamp) if stamp == clean => drop(now.remove(path)),
                Some(_) => {}
            }
        }
        for (path, stamp) in now {
            match stamp {
                Stamp::File { size, .. } => drop(difference.files.insert(path, size)),
                _ => difference.others.push(path),
            }
        }
        difference
    }
}

impl Copy {
    pub(super) fn has(&self, path: &str) -> bool {
        self.clean.contains_key(path)
    }

    fn parked(&self) -> PathBuf {
        self.parking.path().join("workspace")
    }
}

impl Copies {
    pub(super) fn new(repository: &Path, left_out: LeftOut) -> Self {
        Self { repository: repository.to_owned(), left_out, idle: Mutex::default() }
    }

    /// Moves a clean copy to `workspace`.
    pub(super) fn take(
        &self,
        supervisor: &Supervisor,
        commit: &str,
        workspace: &Path,
    ) -> Result<Copy> {
        let idle = self.idle.lock().expect("no holder panics").get_mut(commit).and_then(Vec::pop);
        let copy = match idle {
            Some(copy) => copy,
            None => self.make(supervisor, commit)?,
        };
        std::fs::rename(copy.parked(), workspace)?;
        Ok(copy)
    }

    /// A copy that cannot be made clean again is let go.
    pub(super) fn give_back(&self, mut copy: Copy, workspace: &Path, difference: &Difference) {
        if let Ok(true) = self.tidy(&mut copy, workspace, difference)
            && std::fs::rename(workspace, copy.parked()).is_ok()
        {
            let mut idle = self.idle.lock().expect("no holder panics");
            idle.entry(copy.commit.clone()).or_default().push(copy);
        }
    }

    fn make(&self, supervisor: &Supervisor, commit: &str) -> Result<Copy> {
        let repo = Repo::discover(&self.repository)?;
        let mut copy = Copy {
            commit: commit.to_owned(),
            parking: supervisor.scratch()?,
            clean: HashMap::new(),
            blobs: HashMap::new(),
            git_files: HashMap::new(),
        };
        let workspace = copy.parked();
        std::fs::create_dir(&workspace)?;
        for (path, blob) in self.left_out.remaining(&repo, repo.resolve(commit)?)? {
            let file = repo.read_blob(blob)?;
            if supervisor.filter.passes_strictly(&path, &file.bytes) {
                write(&file, &workspace.join(&path))?;
                copy.blobs.insert(path, blob);
            }
        }
        commit_everything(&supervisor.host, &workspace)?;
        File::from(self.left_out.ignore_rules()).write_to(&workspace.join(".git/info/exclude"))?;
        copy.clean = list(&workspace);
        for (path, stamp) in &copy.clean {
            let is_small_git_file = path.starts_with(".git/") && !path.starts_with(".git/objects");
            if is_small_git_file && matches!(stamp, Stamp::File { .. }) {
                let bytes = std::fs::read(workspace.join(path))?;
                copy.git_files
                    .insert(path.clone(), File { bytes, executable: false, is_link: false });
            }
        }
        Ok(copy)
    }

    /// False if the run has changed what cannot be put back.
    fn tidy(&self, copy: &mut Copy, workspace: &Path, difference: &Difference) -> Result<bool> {
        let Difference { files, others, deleted } = difference;
        let mut changed: Vec<&String> = files.keys().chain(others).collect();
        // From the innermost, and before any write, which could follow a link of the agent's.
        changed.sort();
        for path in changed.iter().rev().map(|path| workspace.join(path)) {
            if path.symlink_metadata()?.is_dir() {
                std::fs::remove_dir(path)?;
            } else {
                std::fs::remove_file(path)?;
            }
        }
        changed.extend(deleted);
        changed.sort();
        let repo = Repo::discover(&self.repository)?;
        for path in changed {
            let Some(clean) = copy.clean.get_mut(path) else { continue };
            let target = workspace.join(path);
            match (copy.blobs.get(path), copy.git_files.get(path), *clean) {
                (Some(&blob), ..) => write(&repo.read_blob(blob)?, &target)?,
                (_, Some(file), _) => file.write_to(&target)?,
                (.., Stamp::Folder { .. }) => std::fs::create_dir(&target)?,
                _ => return Ok(false),
            }
            *clean = stamp(&target.symlink_metadata()?);
        }
        Ok(true)
    }
}

fn write(file: &File, path: &Path) -> Result<()> {
    if file.is_link {
        std::fs::create_dir_all(path.with_file_name(""))?;
        return Ok(std::os::unix::fs::symlink(&*String::from_utf8_lossy(&file.bytes), path)?);
    }
    file.write_to(path)?;
    Ok(std::fs::File::open(path)?.set_modified(SystemTime::UNIX_EPOCH + FILE_TIME)?)
}
