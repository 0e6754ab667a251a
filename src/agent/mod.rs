//! Calls a model through an agent's CLI. Each back end knows one program's flags and output;
//! the privacy filter, deadlines, Ctrl-C, caps and cost belong to the one [`Supervisor`].

mod answer;
mod budget;
mod call;
mod claude;
mod codex;
mod command;
mod filter;
mod gemini;
mod home;
mod opencode;
mod outage;
mod retry;
mod service_message;
mod settings;
mod step;
mod supervisor;
mod text;
mod tool_rules;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub(crate) use answer::{Asked, Entry, Validated, schema_of};
pub(crate) use budget::{Caps, Spent};
pub(crate) use call::{Access, Call, Installed, Limit, Reply, Task, ToolCall};
pub(crate) use filter::{CheckedFolder, Filter};
pub(crate) use outage::{Outage, Recovery};
pub(crate) use retry::Retries;
pub(crate) use step::{Canned, Step, ToolMatch, ToolResult};
pub(crate) use supervisor::{Stop, Supervisor};
pub(crate) use tool_rules::{names_tool, split_tool_rules};

use crate::base::config::{AgentChoice, AgentKind, Host};
use crate::base::error::{self, Result};
use crate::base::process::{Finished, Job, Next};

/// A program and a model, found on this machine.
#[derive(Debug, Clone)]
pub struct Agent {
    pub kind: AgentKind,
    pub model: Option<String>,
    program: PathBuf,
    arguments: Vec<String>,
}

/// Whether an agent says what its calls cost.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pricing {
    Always,
    /// It depends on the model or the program, so only a call can tell.
    Maybe,
    Never,
}

/// How to start one call.
struct Launch {
    command: Command,
    input: String,
}

/// Hears each line that a program prints.
type Dialogue<'c> = Box<dyn FnMut(&str) -> Next + 'c>;

trait Backend {
    /// `scratch` is a private folder for the call's side files, outside its workspace.
    fn launch(&self, agent: &Agent, host: &Host, call: &Call, scratch: &Path) -> Result<Launch>;

    fn reply(&self, call: &Call, finished: &Finished) -> Result<Reply, Outage>;

    /// For a call in which the program must be answered as it goes.
    fn dialogue<'c>(&self, _call: &'c Call) -> Option<Dialogue<'c>> {
        None
    }

    /// Who pays for a call.
    fn login(&self, _host: &Host) -> String {
        "that program's own login".into()
    }

    /// Arguments that make it exit 0 if it has a login, without a model call.
    fn login_query(&self, _host: &Host) -> Option<&'static [&'static str]> {
        None
    }

    /// The model that its own settings pick.
    fn configured_model(&self, _host: &Host) -> Option<String> {
        None
    }

    /// The item that one event of its output shows to have fired.
    fn fired(&self, _event: &serde_json::Value) -> Option<String> {
        None
    }
}

/// Agents that are looked for on the PATH when none is chosen, in this order.
pub(crate) const DISCOVERED: [AgentKind; 4] =
    [AgentKind::Claude, AgentKind::Codex, AgentKind::Gemini, AgentKind::Opencode];
const INSTALL: &str = "install Claude Code (`npm install -g @anthropic-ai/claude-code`), Codex, \
    Gemini CLI or OpenCode and log in, or name any model CLI with \
    `--agent text --agent-command 'PROG ARGS'`";

impl Agent {
    pub fn find(choice: &AgentChoice, host: &Host) -> Result<Self> {
        let Some(kind) = choice.kind().or_else(|| first_installed(host)) else {
            return Err(error::input("no agent is installed", INSTALL));
        };
        let words = command_line(choice, kind);
        let Some((name, arguments)) = words.split_first() else {
            return Err(error::input(
                format!("the `{kind}` back end needs a program"),
                "give `--agent-command 'PROG ARGS'`, with any quotes closed",
            ));
        };
        let Some(program) = host.which(name) else {
            let hint = match choice.agent_command {
                Some(_) => "check `--agent-command`, and that the file is executable",
                None => INSTALL,
            };
            let message = format!("the agent `{name}` is not installed, or not on the PATH");
            return Err(error::input(message, hint));
        };
        if choice.model.as_ref().is_some_and(|model| model.is_empty() || model.starts_with('-')) {
            return Err(error::input(
                "the model's id is empty or starts with `-`",
                "give an id that the agent knows",
            ));
        }
        let arguments = arguments.iter().map(|argument| anchored(host, argument)).collect();
        Ok(Self { kind, model: choice.model.clone(), program, arguments })
    }

    pub fn login(&self, host: &Host) -> String {
        self.backend().login(host)
    }

    pub fn pricing(&self) -> Pricing {
        match self.kind {
            AgentKind::Claude => Pricing::Always,
            AgentKind::Opencode | AgentKind::Command => Pricing::Maybe,
            AgentKind::Codex | AgentKind::Gemini | AgentKind::Text => Pricing::Never,
        }
    }

    /// The model that the agent's own settings pick, if none was chosen here.
    pub fn configured_model(&self, host: &Host) -> Option<String> {
        match self.model {
            Some(_) => None,
            None => self.backend().configured_model(host),
        }
    }

    /// Whether it can go on from a history.
    pub fn takes_steps(&self) -> bool {
        !matches!(self.kind, AgentKind::Gemini | AgentKind::Opencode)
    }

    /// Whether it shows a call that it was not let carry out, when it runs a whole task by itself.
    pub fn shows_attempts(&self) -> bool {
        !matches!(self.kind, AgentKind::Codex | AgentKind::Text)
    }

    /// It is the operator's own program, of which we know only the input and the output.
    fn is_plugged_in(&self) -> bool {
        !DISCOVERED.contains(&self.kind)
    }

    /// Tells agents apart in cache keys. A known agent is the same wherever it is installed.
    pub fn identity(&self) -> String {
        let program = if self.is_plugged_in() { &self.program } else { Path::new("") };
        let layout = if self.kind == AgentKind::Text { text::LAYOUT } else { "" };
        format!("{} {} {:?} {:?}{layout}", self.kind, program.display(), self.arguments, self.model)
    }

    /// Its major and minor version. Nothing says that a plugged-in program takes `--version`.
    pub fn version(&self, host: &Host) -> Result<Option<String>> {
        if self.is_plugged_in() {
            return Ok(None);
        }
        let finished = self.query(host, &["--version"])?;
        let version = crate::regex!(r"[0-9]+\.[0-9]+").find(&finished.stdout);
        Ok(version.map(|version| version.as_str().to_owned()))
    }

    /// Fails if it says that it has no login. None if only a paid call could tell.
    pub fn check_login(&self, host: &Host) -> Result<Option<()>> {
        let Some(arguments) = self.backend().login_query(host) else { return Ok(None) };
        if self.query(host, arguments)?.succeeded() {
            return Ok(Some(()));
        }
        Err(error::input(
            format!("{} is not logged in", self.kind),
            format!("start `{}` and log in", self.kind),
        ))
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    fn query(&self, host: &Host, arguments: &[&str]) -> Result<Finished> {
        let mut command = self.command(host, &host.temp_folder());
        command.args(arguments);
        let timeout = Duration::from_secs(60);
        Job { command, input: String::new(), timeout, interrupted: None }.run(|_| false)
    }

    fn backend(&self) -> &'static dyn Backend {
        match self.kind {
            AgentKind::Claude => &claude::Claude,
            AgentKind::Codex => &codex::Codex,
            AgentKind::Gemini => &gemini::Gemini,
            AgentKind::Opencode => &opencode::Opencode,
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
        write!(f, "{program}")?;
        if let Some(model) = &self.model {
            write!(f, " ({model})")?;
        }
        Ok(())
    }
}

fn first_installed(host: &Host) -> Option<AgentKind> {
    DISCOVERED.into_iter().find(|kind| host.which(&kind.to_string()).is_some())
}

/// The program and its arguments. Empty if none is named, or if a quote is left open.
fn command_line(choice: &AgentChoice, kind: AgentKind) -> Vec<String> {
    match &choice.agent_command {
        Some(line) => shlex::split(line).unwrap_or_default(),
        None if DISCOVERED.contains(&kind) => vec![kind.to_string()],
        None => Vec::new(),
    }
}

/// The program starts in a scratch folder, where `python3 agent.py` would not find its script.
fn anchored(host: &Host, argument: &str) -> String {
    let path = host.cwd.join(argument);
    if argument.contains(['.', '/']) && path.is_file() {
        path.to_string_lossy().into_owned()
    } else {
        argument.to_owned()
    }
}
