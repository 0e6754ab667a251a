//! Puts an arm's texts into a history, in the places where the old ones stood.

use std::collections::HashSet;

use super::RunSetup;
use crate::agent::Task;
use crate::base::history::{Load, Message, PastCall, Speaker};
use crate::eval::gate::Arm;
use crate::item::instructions::names::is_markdown;
use crate::item::{Bundle, Item, Kind};
use crate::trace::history::{is_edit, is_look};
use crate::workspace::WORKSPACE_MARK;

pub(super) const EDITED: &str = "The file has been updated.";
const SEE_ELSEWHERE: &str = "[Its current text is elsewhere in this conversation]";
const ABSENT: &str = "No such file or directory";

impl RunSetup {
    /// Also gives the names of the items that are loaded in it. Each text stands once, at its last
    /// load.
    pub(super) fn history_for(
        &self,
        arm: Arm,
        task: &Task,
        past: &[Message],
    ) -> (Vec<Message>, Vec<String>) {
        let workspace = task.workspace.to_string_lossy();
        let mut history = past.to_vec();
        let mut placed = HashSet::new();
        let mut loaded = Vec::new();
        for message in history.iter_mut().rev() {
            message.rewrite(&|text| text.replace(WORKSPACE_MARK, &workspace));
            if let Some(load) = message.loads.take()
                && let Some(item) = self.item_meant_by(&load.item)
            {
                message.text.clear();
                if placed.insert(item.path.clone()) {
                    message.text = self.loaded_text(arm, task, &load).unwrap_or_default();
                    loaded.push(item.name.clone());
                }
            }
            for call in message.tool_calls.iter_mut().rev() {
                self.renew_result(arm, call, &mut placed);
            }
        }
        history.retain(|message| !message.is_empty());
        (history, loaded)
    }

    fn item_meant_by(&self, name: &str) -> Option<&Item> {
        let mut items = [&self.candidate].into_iter().chain(&self.others).map(|one| &one.item);
        items.find(|item| item.kind != Kind::Instructions && item.is_meant_by(name))
    }

    /// The message with which a harness would load an item. None if the arm lacks it.
    pub(super) fn load(
        &self,
        arm: Arm,
        task: &Task,
        item: &str,
        arguments: &str,
    ) -> Option<Message> {
        let load = Load { item: item.to_owned(), arguments: arguments.to_owned() };
        Some(Message::new(Speaker::User, self.loaded_text(arm, task, &load)?))
    }

    fn loaded_text(&self, arm: Arm, task: &Task, load: &Load) -> Option<String> {
        let name = &self.item_meant_by(&load.item)?.name;
        let Bundle { item, .. } = self.bundles(arm).find(|bundle| bundle.item.name == *name)?;
        let body = item.document.body().trim();
        let mut text = body.replace("$ARGUMENTS", &load.arguments);
        if !body.contains("$ARGUMENTS") && !load.arguments.is_empty() {
            text += &format!("\n\nARGUMENTS: {}", load.arguments);
        }
        if item.kind == Kind::Skill {
            let installed = task.items.iter().find(|installed| installed.name == *name)?;
            let folder = installed.path.parent()?.display();
            text = format!("Base directory for this skill: {folder}\n\n{text}");
        }
        Some(text)
    }

    /// A call that read or edited an instruction file, or a file under test, shows its old text.
    fn renew_result(&self, arm: Arm, call: &mut PastCall, placed: &mut HashSet<String>) {
        let input = call.input["command"].as_str().or(call.file()).unwrap_or_default();
        let is_edit = is_edit(&call.name);
        if call.failed || !is_edit && !is_look(&call.name, &call.input) {
            return;
        }
        let item = self.item();
        let mut files = self.candidate.files.keys().filter(|path| is_markdown(path));
        let tested = files.find(|path| input.contains(&last_two_parts(item, path)));
        let is_instructions = self.instruction_files.paths().any(|path| input.contains(path));
        call.result = match tested {
            None if !is_instructions => return,
            _ if is_edit => EDITED.into(),
            Some(path) if item.kind != Kind::Instructions => {
                match self.bundle(arm).and_then(|bundle| bundle.files.get(path)) {
                    None => ABSENT.into(),
                    Some(file) if placed.insert(crate::git::join(item.folder(), path)) => {
                        String::from_utf8_lossy(&file.bytes).into_owned()
                    }
                    Some(_) => SEE_ELSEWHERE.into(),
                }
            }
            _ => SEE_ELSEWHERE.into(),
        };
    }
}

/// How a path to one of an item's files ends, wherever the item was installed.
fn last_two_parts(item: &Item, file: &str) -> String {
    let folder = item.folder().rsplit('/').next().unwrap_or_default();
    crate::git::join(folder, file)
}
