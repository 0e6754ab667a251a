//! Calls a model through an agent's CLI. Each back end knows one program's flags and output;
//! deadlines, process groups, Ctrl-C, caps and cost belong to the one [`Supervisor`].

mod answer;
mod call;
mod claude;
mod command;
mod supervisor;
mod text;

use std::path::{Path, PathBuf};
use std::process::Command;

pub use answer::{Unusable, schema_of};
pub use call::{Access, Call, Installed, Limit, Outage, Reply, Task, ToolCall};
pub use supervisor::{Caps, Spent, Stop, Supervisor};

use crate::config::{AgentChoice, AgentKind, Host};
use crate::error::{self, Result};
use crate::process::Finished;

/// A program and a model, found on this machine.
#[derive(Debug, Clone)]
pub struct Agent {
    pub kind: AgentKind,
    pub model: Option<String>,
    program: PathBuf,
    arguments: Vec<String>,
}

/// How to start one call.
struct Launch {
    command: Command,
    input: String,
}

trait Backend {
    /// `scratch` is a private folder for the call's side files, outside its workspace.
    fn launch(&self, agent: &Agent, host: &Host, call: &Call, scratch: &Path) -> Result<Launch>;

    fn reply(&self, call: &Call, finished: &Finished) -> Result<Reply, Outage>;

    /// Who pays for a call.
    fn login(&self, _host: &Host) -> String {
        "that program's own login".into()
    }

    /// Whether a line of output shows that `item` has fired.
    fn shows_firing(&self, _line: &str, _item: &str) -> bool {
        false
    }
}

/// Agents that are looked for on the PATH when none is chosen, in this order.
const DISCOVERED: [AgentKind; 1] = [AgentKind::Claude];
const INSTALL: &str = "install Claude Code (`npm install -g @anthropic-ai/claude-code`) and log in, or name any model CLI with `--agent text --agent-command 'PROG ARGS'`";

impl Agent {
    pub fn find(choice: &AgentChoice, host: &Host) -> Result<Self> {
        let discovered = || DISCOVERED.into_iter().find(|kind| host.which(&kind.to_string()).is_some());
        let kind = choice.kind().or_else(discovered).ok_or_else(|| error::input("no agent is installed", INSTALL))?;
        let words = match &choice.agent_command {
            Some(line) => shlex::split(line).filter(|words| !words.is_empty()),
            None if DISCOVERED.contains(&kind) => Some(vec![kind.to_string()]),
            None => None,
        };
        let unnamed = || {
            error::input(
                format!("the `{kind}` back end needs a program"),
                "give `--agent-command 'PROG ARGS'`, with any quotes closed",
            )
        };
        let mut words = words.ok_or_else(unnamed)?.into_iter();
        let name = words.next().unwrap_or_default();
        let hint = if choice.agent_command.is_some() {
            "check `--agent-command`, and that the file is executable"
        } else {
            INSTALL
        };
        let program = host
            .which(&name)
            .ok_or_else(|| error::input(format!("the agent `{name}` is not installed, or not on the PATH"), hint))?;
        // The program starts in a scratch folder, where `python3 agent.py` would not find its script.
        let anchored = |word: String| {
            let path = host.cwd.join(&word);
            if word.contains(['.', '/']) && path.is_file() { path.to_string_lossy().into_owned() } else { word }
        };
        if choice.model.as_ref().is_some_and(|model| model.is_empty() || model.starts_with('-')) {
            return Err(error::input("the model's id is empty or starts with `-`", "give an id that the agent knows"));
        }
        Ok(Self { kind, model: choice.model.clone(), program, arguments: words.map(anchored).collect() })
    }

    pub fn login(&self, host: &Host) -> String {
        self.backend().login(host)
    }

    /// Tells agents apart in cache keys. A known agent is the same wherever it is installed.
    pub fn identity(&self) -> String {
        let program = if DISCOVERED.contains(&self.kind) { Path::new("") } else { &self.program };
        format!("{} {} {:?} {:?}", self.kind, program.display(), self.arguments, self.model)
    }

    /// Its major and minor version. Nothing says that a plugged-in program takes `--version`.
    pub fn version(&self, supervisor: &Supervisor) -> Result<Option<String>> {
        if !DISCOVERED.contains(&self.kind) {
            return Ok(None);
        }
        let mut command = self.command(&supervisor.host, &supervisor.host.temp_folder());
        command.arg("--version");
        let finished = supervisor.job(command, String::new(), std::time::Duration::from_secs(60)).run(|_| false)?;
        Ok(crate::regex!(r"[0-9]+\.[0-9]+").find(&finished.stdout).map(|version| version.as_str().to_owned()))
    }

    fn backend(&self) -> &'static dyn Backend {
        match self.kind {
            AgentKind::Claude => &claude::Claude,
            AgentKind::Command => &command::Plugged,
            AgentKind::Text => &text::Text,
        }
    }

    /// The program with the operator's own arguments, to start in `folder`.
    fn command(&self, host: &Host, folder: &Path) -> Command {
        let mut command = host.command(&self.program, folder);
        command.args(&self.arguments);
        command
    }
}

impl std::fmt::Display for Agent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let program = self.program.file_name().unwrap_or_default().to_string_lossy();
        write!(f, "{program}{}", self.model.as_ref().map(|model| format!(" ({model})")).unwrap_or_default())
    }
}
