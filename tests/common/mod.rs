//! A scratch home and repository, in which the real binary runs with a cleared environment.

// Each test binary uses its own part of this.
#![allow(dead_code)]

pub mod github;
pub mod model;
pub mod relay;
pub mod replay;
pub mod suite;
pub mod transcript;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;
pub use transcript::Transcript;

pub const CHANGELOG: &str = "---\nname: changelog\ndescription: Writes a changelog entry. Use when the user asks for release notes.\n---\nStart with \"## Unreleased\" and write one bullet per change.\n";

pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(path)
}

/// Assembled at run time, so that no scanner flags the repository.
pub fn made_up_key() -> String {
    ["gh", "p_", "k3Jq9ZtV7bN2mXc5Lw8R", "d4Hs6Fy1Pa0GeUoT"].concat()
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, contents).unwrap();
}

pub fn write_script(path: &Path, body: &str) -> String {
    // By a child, since a file that any thread of ours had open for writing can refuse to run.
    write(&path.with_extension("text"), format!("#!/bin/sh\n{body}\n"));
    assert!(
        Command::new("cp").arg(path.with_extension("text")).arg(path).status().unwrap().success()
    );
    std::fs::remove_file(path.with_extension("text")).unwrap();
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    path.to_str().unwrap().to_owned()
}

/// Every file below `folder`, by its relative path.
pub fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = walkdir::WalkDir::new(folder)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let relative = |path: &Path| path.strip_prefix(folder).unwrap().to_str().unwrap().to_owned();
    entries.map(|entry| (relative(entry.path()), std::fs::read(entry.path()).unwrap())).collect()
}

pub fn copy(from: &Path, to: &Path) {
    files(from).iter().for_each(|(path, bytes)| write(&to.join(path), bytes));
}

pub struct World {
    _folder: TempDir,
    pub base: PathBuf,
    pub home: PathBuf,
    pub repo: PathBuf,
    pub env: BTreeMap<String, String>,
}

impl World {
    /// A repository with one committed skill, `changelog`.
    pub fn new() -> Self {
        let world = Self::empty();
        world.write("skills/changelog/SKILL.md", CHANGELOG);
        world.commit("Add a skill");
        world
    }

    /// A repository with no commits.
    pub fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let base = folder.path().canonicalize().unwrap();
        let (home, repo) = (base.join("home"), base.join("work/my-repo"));
        [&repo, &base.join("tmp"), &base.join("bin")]
            .into_iter()
            .for_each(|path| std::fs::create_dir_all(path).unwrap());
        write(
            &home.join(".gitconfig"),
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
        );
        // Only these, so that no agent on the machine can be found.
        for tool in
            "git sh bash cat cp mv rm ls env sleep mkfifo mktemp mkdir grep head yes tr sed uname dirname basename"
                .split(' ')
        {
            let found = ["/usr/bin", "/bin", "/usr/local/bin"]
                .map(|folder| Path::new(folder).join(tool))
                .into_iter()
                .find(|path| path.exists());
            std::os::unix::fs::symlink(found.expect(tool), base.join("bin").join(tool)).unwrap();
        }
        let env = [("HOME", &home), ("TMPDIR", &base.join("tmp")), ("PATH", &base.join("bin"))];
        let env =
            env.map(|(name, path)| (name.to_owned(), path.to_str().unwrap().to_owned())).into();
        let world = Self { _folder: folder, base, home, repo, env };
        world.git(&["init", "-q"]);
        world
    }

    /// Another person's clone of `origin`, with a home of their own.
    pub fn teammate(&self) -> Self {
        let mut other = Self::empty();
        std::fs::remove_dir_all(other.repo.join(".git")).unwrap();
        std::fs::copy(self.home.join(".gitconfig"), other.home.join(".gitconfig")).unwrap();
        other.git(&["clone", "-q", github::URL, "."]);
        other.env.extend(
            self.env
                .iter()
                .filter(|(name, _)| *name == "PATH" || name.starts_with("GH_"))
                .map(|(name, value)| (name.clone(), value.clone())),
        );
        other
    }

    /// The files, the index and HEAD, byte for byte.
    pub fn checkout_state(&self) -> BTreeMap<String, Vec<u8>> {
        let is_checkout = |path: &String| {
            !path.starts_with(".git/")
                || [".git/index", ".git/HEAD", ".git/refs/heads/main"].contains(&path.as_str())
        };
        files(&self.repo).into_iter().filter(|(path, _)| is_checkout(path)).collect()
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<std::ffi::OsStr>) {
        self.env.insert(name.to_owned(), value.as_ref().to_str().unwrap().to_owned());
    }

    pub fn profile(&self, toml: &str) {
        write(&self.home.join(".config/wikiskill/profile.toml"), toml);
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        write(&self.repo.join(path), contents);
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.repo.join(path))
            .unwrap_or_else(|cause| panic!("{path}: {cause}"))
    }

    pub fn edit(&self, path: &str, from: &str, to: &str) {
        let text = self.read(path);
        assert!(text.contains(from), "{path} lacks {from:?}:\n{text}");
        self.write(path, text.replace(from, to));
    }

    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.repo)
            .args(arguments)
            .stdin(Stdio::null());
        command
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        Run::from(self.program("git", arguments).output().unwrap())
            .exits(0)
            .stdout
            .trim_end()
            .to_owned()
    }

    pub fn commit(&self, message: &str) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.program(env!("CARGO_BIN_EXE_wikiskill"), arguments)
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.command(arguments).output().unwrap().into()
    }

    /// The document of a command that must succeed.
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.run(&[&["--json"], arguments].concat()).exits(0).json()
    }

    /// A new conversation in this repository.
    pub fn conversation(&self, name: &str) -> Transcript {
        self.conversation_in(name, &self.repo)
    }

    pub fn conversation_in(&self, name: &str, folder: impl AsRef<Path>) -> Transcript {
        Transcript::new(
            self.home.join(format!(".claude/projects/-any/{name}.jsonl")),
            name,
            folder.as_ref(),
        )
    }

    /// The maintainer's next prompt; empty if there would be no call.
    pub fn prompt(&self) -> String {
        self.json(&["maintain", "--dry-run"])["prompt"].as_str().unwrap_or_default().to_owned()
    }

    pub fn page(&self, slug: &str) -> Value {
        self.json(&["show", slug])
    }

    pub fn wiki(&self) -> BTreeMap<String, String> {
        files(&self.repo.join("wiki"))
            .into_iter()
            .map(|(path, bytes)| (path, String::from_utf8(bytes).unwrap()))
            .collect()
    }

    pub fn store_holds(&self, text: &str) -> bool {
        files(&self.repo.join(".git/wikiskill"))
            .values()
            .any(|bytes| memchr::memmem::find(bytes, text.as_bytes()).is_some())
    }

    pub fn delete_store(&self) {
        std::fs::remove_dir_all(self.repo.join(".git/wikiskill")).unwrap();
    }
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }
}

/// Like a terminal session, for snapshots and failures.
impl std::fmt::Display for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}[exit {}]", self.stdout, self.stderr, self.code.unwrap_or(-1))
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.to_string().contains(text), "expected {text:?} in:\n{self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.to_string().contains(text), "did not expect {text:?} in:\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}:\n{self}"))
    }
}

/// Waits for something that another process is about to do.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let waited = (0..1500).find(|_| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        holds()
    });
    assert!(waited.is_some(), "it did not happen within 30 seconds");
}

/// Whether a process is there and not just waiting to be reaped.
pub fn is_running(pid: &str) -> bool {
    let status =
        Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    status.trim_ascii().first().is_some_and(|&state| state != b'Z')
}
