//! One try at a case: its workspace, the call, and what is saved of it.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde_json::json;

use super::copies::Difference;
use super::steps::Stepping;
use super::workspace::RunFolder;
use super::{NO_PLUGIN, RunSetup, installed, instruction_files};
use crate::agent::{
    Access, Agent, Installed, Outage, Recovery, Reply, Stop, Supervisor, Task, ToolCall,
};
use crate::base::error::{self, Result};
use crate::eval::gate::Arm;
use crate::eval::run::output::Replayed;
use crate::eval::run::past::Past;
use crate::eval::run::{RunOutput, Runner, output};
use crate::eval::suite::Case;
use crate::item::{Bundle, Item, Kind};

const SCAFFOLD_TIMEOUT: Duration = Duration::from_secs(300);

impl RunSetup {
    pub(in crate::eval::run) fn attempt(
        &self,
        runner: &Runner,
        agent: &Agent,
        arm: Arm,
        case: &Case,
        past: &Past,
    ) -> Result<RunOutput, Stop> {
        let supervisor = runner.supervisor;
        let parent = if case.is_staged() {
            supervisor.fixed_scratch(&case.name)?
        } else {
            supervisor.scratch()?
        };
        let folder = self.folder(supervisor, case, past.branch.as_deref(), parent.path())?;
        let mut task = self.task(supervisor, arm, case, parent.path())?;
        if case.is_staged() || self.item().kind == Kind::Instructions {
            task.instructions =
                Some(self.stage_instructions(supervisor, agent, arm, &folder.path)?);
        }
        let before = folder.difference();
        if folder.is_a_copy() {
            task.unchecked = Some(before.files.keys().chain(&before.others).cloned().collect());
        }
        let mut loaded = Vec::new();
        let reply;
        if case.needs_steps() || case.is_staged() && !agent.shows_attempts() {
            let stepping = Stepping { setup: self, runner, agent, arm, case, past };
            (reply, loaded) = stepping.run(task.clone())?;
        } else {
            reply = runner.call(agent, &case.call(Access::Task(&task)))?;
        }
        self.check_loaded(arm, &reply)?;
        // A typed command leaves no event.
        loaded.extend(task.typed(&case.prompt).map(|(typed, _)| typed.name.clone()));
        let mut output = self.save(arm, case, &task, reply, &loaded);
        self.save_files(folder, &before, &mut output);
        if let Some(replay) = case.replay
            && let Some(original) = past.original.clone()
        {
            output.replayed = Some(Replayed { record: replay.record, original });
        }
        Ok(RunOutput { made_at: Some(supervisor.host.now), ..output })
    }

    fn stage_instructions(
        &self,
        supervisor: &Supervisor,
        agent: &Agent,
        arm: Arm,
        workspace: &Path,
    ) -> Result<Vec<Installed>> {
        for warning in &self.instruction_warnings {
            supervisor.warn_once(warning);
        }
        let mut tested = None;
        if self.item().kind == Kind::Instructions {
            instruction_files::clear(&workspace.join(&self.item().path))?;
            tested = self.bundle(arm).map(|bundle| &bundle.item);
        }
        self.instruction_files.stage(agent.kind, tested, workspace)
    }

    fn task(&self, supervisor: &Supervisor, arm: Arm, case: &Case, folder: &Path) -> Result<Task> {
        let workspace = folder.join("workspace");
        for (path, file) in &case.fixtures {
            file.write_to(&workspace.join(path))?;
        }
        run_scaffold(supervisor, case, &folder.join("case"), &workspace)?;
        let plugin = self.plugin(supervisor, arm, folder)?;
        let mut stop_when_fired = None;
        if let Some(Bundle { item, .. }) = self.bundle(arm)
            && case.is_decided_by_firing(item)
            && !self.has_namesake(item)
            && !case.is_staged()
        {
            stop_when_fired = Some(item.name.clone());
        }
        Ok(Task {
            name: case.name.clone(),
            source: case.source.clone(),
            unchecked: None,
            step: None,
            items: self.bundles(arm).map(|bundle| installed(&bundle.item, plugin.path())).collect(),
            instructions: None,
            max_turns: case.max_turns,
            // A replay repeats real commands, so none is carried out, whatever was granted.
            granted_tools: if case.replay.is_some() { Vec::new() } else { self.granted.clone() },
            denied_tools: case.denied_tools.clone(),
            shows_commands: case.asks_for_shell() || case.is_staged(),
            shows_edits: case.is_staged(),
            env: case.env.clone(),
            readable: case.readable.iter().map(|path| workspace.join(path)).collect(),
            hidden: self.hidden.clone(),
            trusted: self.trusted && case.replay.is_none(),
            stop_when_fired,
            workspace,
            plugin,
        })
    }

    /// A run in which the agent dropped the item says nothing about the item.
    fn check_loaded(&self, arm: Arm, reply: &Reply) -> Result<(), Stop> {
        if let Some(Bundle { item, .. }) = self.bundle(arm)
            && item.kind != Kind::Instructions
            && let Some(offered) = &reply.offered
            && !offered.iter().any(|name| item.answers_to(name))
        {
            let reason =
                format!("the agent did not load the {arm} `{}`; check its frontmatter", item.name);
            return Err(Stop::Outage(Outage::new(Recovery::NotInThisRun, reason)));
        }
        Ok(())
    }

    /// `loaded` names the items that were in the conversation before the agent began.
    fn save(
        &self,
        arm: Arm,
        case: &Case,
        task: &Task,
        mut reply: Reply,
        loaded: &[String],
    ) -> RunOutput {
        let mut fired: Vec<&str> = Vec::new();
        let mut firing_calls = Vec::new();
        for Bundle { item, .. } in self.bundles(arm) {
            if self.has_fired(item, &reply) {
                fired.push(&item.path);
                firing_calls.push(self.firing_call(item));
            }
        }
        // Suites are written against Claude Code's calls, so all firings are given as those.
        if !reply.tool_calls.iter().any(|call| call.name == "Skill" || call.name == "Agent") {
            reply.tool_calls.splice(0..0, firing_calls);
        }
        for name in loaded {
            let items = self.bundles(arm).map(|bundle| &bundle.item);
            let item =
                items.filter(|item| item.name == *name).min_by_key(|item| item.kind == Kind::Agent);
            fired.extend(item.map(|item| item.path.as_str()));
        }
        let shows_firing = reply.triggered.is_some();
        let mut others_fired = BTreeMap::new();
        for other in &self.others {
            // Where nothing shows, any item may have had a say.
            if !shows_firing || fired.contains(&other.item.path.as_str()) {
                others_fired.insert(other.item.id.clone(), other.digest.clone());
            }
        }
        let own_fired = self.bundle(arm).is_some_and(|own| fired.contains(&own.item.path.as_str()));
        let shows_own_firing = shows_firing && self.item().kind != Kind::Instructions;
        RunOutput {
            item: self.item().name.clone(),
            case: case.name.clone(),
            prompt: case.prompt.clone(),
            made_at: None,
            fired: if own_fired || shows_own_firing { Some(own_fired) } else { None },
            others_fired,
            stopped_early: own_fired && task.stop_when_fired.is_some(),
            created: Vec::new(),
            files: BTreeMap::new(),
            deleted: Vec::new(),
            replayed: None,
            reply,
        }
    }

    /// Saves how the workspace differs from what it started as.
    fn save_files(&self, folder: RunFolder, before: &Difference, output: &mut RunOutput) {
        let after = folder.difference();
        let is_git = |path: &str| path.starts_with(".git/");
        let mut changed = after.files.clone();
        changed.retain(|path, size| {
            let is_as_staged =
                self.instruction_files.has(path) && before.files.get(path) == Some(size);
            !(is_as_staged || folder.is_a_copy() && is_git(path))
        });
        for path in changed.keys() {
            if !before.files.contains_key(path) && !folder.started_with(path) && !is_git(path) {
                output.created.push(path.clone());
            }
        }
        output.files = output::keep(&folder.path, &changed);
        output.deleted = after.deleted.iter().filter(|path| !is_git(path)).cloned().collect();
        folder.close(&after);
    }

    /// Such as a command and an agent that are both called `dev`.
    fn has_namesake(&self, item: &Item) -> bool {
        let mut items =
            [&self.candidate].into_iter().chain(&self.others).map(|bundle| &bundle.item);
        items.any(|other| other.name == item.name && other.kind != item.kind)
    }

    fn has_fired(&self, item: &Item, reply: &Reply) -> bool {
        if !reply.triggered.iter().flatten().any(|name| item.answers_to(name)) {
            return false;
        }
        // Of two items with one name, only the call tells which it was.
        let was_called = |kind: Kind| {
            let (tool, key) = kind.firing_call();
            let calls = reply.tool_calls.iter().filter(|call| call.name == tool);
            calls.filter_map(|call| call.input[key].as_str()).any(|name| item.answers_to(name))
        };
        !self.has_namesake(item) || was_called(item.kind) || !Kind::ALL.into_iter().any(was_called)
    }

    /// The call with which Claude Code would have fired `item`.
    fn firing_call(&self, item: &Item) -> ToolCall {
        let (tool, key) = item.kind.firing_call();
        let name = if self.plugin_name == NO_PLUGIN {
            item.name.clone()
        } else {
            format!("{}:{}", self.plugin_name, item.name)
        };
        ToolCall::new(tool, json!({ key: name }))
    }
}

/// The scaffold and the files beside it go in `support`, outside the workspace.
fn run_scaffold(
    supervisor: &Supervisor,
    case: &Case,
    support: &Path,
    workspace: &Path,
) -> Result<()> {
    let Some(script) = &case.scaffold else { return Ok(()) };
    for (path, file) in &case.support {
        file.write_to(&support.join(path))?;
    }
    let mut command = supervisor.host.command("bash", workspace);
    Supervisor::disarm(command.arg(support.join(script)).envs(&case.env));
    let finished = supervisor.job(command, String::new(), SCAFFOLD_TIMEOUT).run(|_| false)?;
    if finished.succeeded() {
        return Ok(());
    }
    match supervisor.exhausted() {
        Some(stop) => Err(stop.into()),
        None => Err(error::input(
            format!("{}/{script} {}", case.source, finished.describe()),
            "fix the scaffold; a run without it would measure nothing",
        )),
    }
}
