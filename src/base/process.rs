//! Runs one child under a deadline, so that nothing it starts outlives it, or us.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use crate::base::error::{Context, Result};
use crate::base::text::{clip, one_line};

const MAX_OUTPUT_BYTES: usize = 32 << 20;
const KEPT_STDERR_BYTES: usize = 16 << 10;
/// How long a child may take to report its cost and leave once it is asked to.
const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(50);

/// The leader of the child's process group. It signals the group on request, and when its input
/// closes, which the kernel sees to even if we die by `kill -9`.
const WARDEN: &str = r#"
trap '' INT TERM HUP
while read -r name; do kill -s "$name" 0; done
kill -s TERM 0
sleep 1
kill -s KILL 0
"#;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ended {
    Exited(ExitStatus),
    TimedOut,
    /// The caller had seen enough.
    Decided,
    Interrupted,
    Flooded,
}

#[derive(Debug)]
pub struct Finished {
    pub ended: Ended,
    pub stdout: String,
    /// Its end only.
    pub stderr: String,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        matches!(self.ended, Ended::Exited(status) if status.success())
    }

    /// It ended by itself, and was not stopped by us.
    pub fn has_exited(&self) -> bool {
        matches!(self.ended, Ended::Exited(_))
    }

    pub fn exit_code(&self) -> Option<i32> {
        match self.ended {
            Ended::Exited(status) => status.code(),
            _ => None,
        }
    }

    /// The lines of its output that are JSON.
    pub fn events(&self) -> Vec<serde_json::Value> {
        self.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// How it ended and its last words, for an error message.
    pub fn describe(&self) -> String {
        let ended = match self.ended {
            Ended::Exited(status) => format!("ended with {status}"),
            Ended::TimedOut => "did not finish in time".into(),
            Ended::Decided | Ended::Interrupted => "was stopped".into(),
            Ended::Flooded => return format!("printed more than {} MiB", MAX_OUTPUT_BYTES >> 20),
        };
        let said = if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr };
        let lines: Vec<&str> = said.lines().filter(|line| is_worth_quoting(line)).collect();
        let mut words = Vec::new();
        for line in &lines[lines.len().saturating_sub(3)..] {
            // Whole words only: half a key would slip past the mask.
            words.extend(line.split_whitespace().take(60).map(|word| clip(word, 2_000)));
        }
        let said = one_line(&words.join(" "));
        if said.is_empty() { ended } else { format!("{ended}: {said}") }
    }
}

/// A blank line or a frame of a stack trace is not.
fn is_worth_quoting(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with("at ")
}

pub struct Job<'a> {
    pub command: Command,
    pub input: String,
    pub timeout: Duration,
    /// None for work that should finish even after Ctrl-C.
    pub interrupted: Option<&'a AtomicBool>,
}

/// What to do about a line of a child's output.
pub enum Next {
    Listen,
    /// Write this to its input.
    Say(String),
    /// Ask it to stop, and give it a moment to report.
    Interrupt,
    /// End it before it can do anything more.
    Kill,
}

enum Event {
    Line(Vec<u8>),
    Stderr(Vec<u8>),
    Exited(std::io::Result<ExitStatus>),
}

struct ProcessGroupGuard(Child);

impl ProcessGroupGuard {
    fn start() -> Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WARDEN]).env_clear().env("PATH", "/usr/bin:/bin").process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self(command.spawn().context("cannot start /bin/sh")?))
    }

    fn signal(&mut self, name: &str) {
        if let Some(input) = &mut self.0.stdin {
            // A write fails only when the group is dead already.
            let _ = input.write_all(format!("{name}\n").as_bytes());
        }
    }
}

impl Drop for ProcessGroupGuard {
    fn drop(&mut self) {
        self.signal("KILL");
        let _ = self.0.wait();
    }
}

impl Job<'_> {
    /// Runs to the end, or until `decided` says so of a line of output.
    pub fn run(self, mut decided: impl FnMut(&str) -> bool) -> Result<Finished> {
        self.follow(false, &mut |line| if decided(line) { Next::Interrupt } else { Next::Listen })
    }

    /// The same for a child whose input stays open, so that `hear` can answer it.
    pub fn converse(self, hear: &mut dyn FnMut(&str) -> Next) -> Result<Finished> {
        self.follow(true, hear)
    }

    fn follow(mut self, stays_open: bool, hear: &mut dyn FnMut(&str) -> Next) -> Result<Finished> {
        // git and gh write too.
        crate::base::fail_points::point();
        let mut guard = ProcessGroupGuard::start()?;
        self.command
            .process_group(guard.0.id().cast_signed())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let child = self
            .command
            .spawn()
            .with_context(|| format!("cannot start {}", self.command.get_program().display()))?;
        let (sender, events) = mpsc::channel();
        let (input, texts) = mpsc::channel();
        input.send(self.input)?;
        // Its input closes with the sender.
        let input = Some(input).filter(|_| stays_open);
        attend(child, texts, sender);
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let mut ended = None;
        let mut deadline = Instant::now() + self.timeout;
        loop {
            let mut reason_to_stop = None;
            match events.recv_timeout(POLL) {
                Ok(Event::Line(line)) => {
                    stdout.extend(&line);
                    if stdout.len() > MAX_OUTPUT_BYTES {
                        reason_to_stop = Some(Ended::Flooded);
                    } else if ended.is_none() {
                        match (hear(&String::from_utf8_lossy(&line)), &input) {
                            (Next::Listen, _) | (Next::Say(_), None) => {}
                            // A child that has closed its input is about to say why.
                            (Next::Say(text), Some(input)) => drop(input.send(text)),
                            (Next::Interrupt, _) => reason_to_stop = Some(Ended::Decided),
                            (Next::Kill, _) => {
                                guard.signal("KILL");
                                reason_to_stop = Some(Ended::Decided);
                            }
                        }
                    }
                }
                Ok(Event::Stderr(bytes)) => stderr = bytes,
                Ok(Event::Exited(status)) => {
                    // Whatever it left running would hold the pipes open.
                    guard.signal("KILL");
                    deadline = Instant::now() + GRACE;
                    ended.get_or_insert(Ended::Exited(status?));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            let is_late = Instant::now() > deadline;
            if ended.is_some() {
                if is_late {
                    break;
                }
                continue;
            }
            if self.interrupted.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
                reason_to_stop.get_or_insert(Ended::Interrupted);
            } else if is_late {
                reason_to_stop.get_or_insert(Ended::TimedOut);
            }
            if reason_to_stop.is_some() {
                guard.signal("INT");
                ended = reason_to_stop;
                deadline = Instant::now() + GRACE;
            }
        }
        if stdout.len() > MAX_OUTPUT_BYTES {
            ended = Some(Ended::Flooded);
        }
        Ok(Finished {
            ended: ended.unwrap_or(Ended::Interrupted),
            stdout: String::from_utf8_lossy(&stdout).into_owned(),
            stderr: String::from_utf8_lossy(&stderr).into_owned(),
        })
    }
}

/// Feeds and drains the child on threads of their own, so that no full pipe can block us.
/// They are not joined: a process that left the group could hold a pipe for ever.
fn attend(mut child: Child, texts: Receiver<String>, sender: Sender<Event>) {
    if let Some(mut stdin) = child.stdin.take() {
        std::thread::spawn(move || {
            for text in texts {
                stdin.write_all(text.as_bytes())?;
            }
            std::io::Result::Ok(())
        });
    }
    if let Some(stdout) = child.stdout.take() {
        let sender = sender.clone();
        std::thread::spawn(move || send_lines(stdout, &sender));
    }
    if let Some(stderr) = child.stderr.take() {
        let sender = sender.clone();
        std::thread::spawn(move || sender.send(Event::Stderr(last_bytes(stderr))));
    }
    std::thread::spawn(move || sender.send(Event::Exited(child.wait())));
}

fn send_lines(stdout: impl Read, sender: &Sender<Event>) {
    let mut stdout = BufReader::new(stdout.take(MAX_OUTPUT_BYTES as u64 + 1));
    loop {
        let mut line = Vec::new();
        let Ok(1..) = stdout.read_until(b'\n', &mut line) else { return };
        if sender.send(Event::Line(line)).is_err() {
            return;
        }
    }
}

fn last_bytes(mut stderr: impl Read) -> Vec<u8> {
    let mut kept = Vec::new();
    while let Ok(1..) = stderr.by_ref().take(KEPT_STDERR_BYTES as u64).read_to_end(&mut kept) {
        kept.drain(..kept.len().saturating_sub(KEPT_STDERR_BYTES));
    }
    kept
}
