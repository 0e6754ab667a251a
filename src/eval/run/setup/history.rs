//! Puts an arm's texts into a history, in the places where the old ones stood.

use std::collections::HashSet;

use super::RunSetup;
use crate::agent::Task;
use crate::base::history::{Load, Message, PastCall, Speaker, rewrite_strings};
use crate::base::wiki_folder;
use crate::eval::gate::Arm;
use crate::eval::suite;
use crate::item::instructions::names::is_markdown;
use crate::item::{Bundle, Item, Kind};
use crate::trace::history::{is_edit, is_look};
use crate::workspace::{LEFT_OUT, WORKSPACE_MARK};

pub(super) const EDITED: &str = "The file has been updated.";
const SEE_ELSEWHERE: &str = "[Its current text is elsewhere in this conversation]";
const ABSENT: &str = "No such file or directory";
/// A shorter line, such as a command, could as well come from elsewhere.
const TELLING_LINE_BYTES: usize = 16;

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
        let tested_lines = self.tested_lines();
        for message in history.iter_mut().rev() {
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
                if call_target(call).split_whitespace().any(is_wiki_or_suite) {
                    hide_edited_text(call);
                    call.result = LEFT_OUT.into();
                } else {
                    leave_out_lines(call, &tested_lines);
                    self.renew_result(arm, call, &mut placed);
                }
            }
            message.rewrite(&|text| text.replace(WORKSPACE_MARK, &workspace));
        }
        history.retain(|message| !message.is_empty());
        (history, loaded)
    }

    /// The lines of the text under test that are long enough to know it by.
    fn tested_lines(&self) -> HashSet<&str> {
        let versions = [&self.candidate].into_iter().chain(&self.incumbent);
        let lines = versions.flat_map(|bundle| bundle.item.document.body().lines()).map(str::trim);
        lines.filter(|line| line.len() >= TELLING_LINE_BYTES).collect()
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
        let input = call_target(call);
        let is_edit = is_edit(&call.name);
        if !is_edit && (call.failed || !is_look(&call.name, &call.input)) {
            return;
        }
        let item = self.item();
        let mut files = self.candidate.files.keys().filter(|path| is_markdown(path));
        let tested = files.find(|path| input.contains(&last_two_parts(item, path)));
        let is_instructions = self.instruction_files.paths().any(|path| input.contains(path));
        call.result = match tested {
            None if !is_instructions => return,
            _ if is_edit => {
                hide_edited_text(call);
                if call.failed { "The edit was not made.".into() } else { EDITED.into() }
            }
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

/// The command of a call, or the path that it reads, searches or edits.
fn call_target(call: &PastCall) -> &str {
    let target = ["command", "file_path", "path"].iter().find_map(|key| call.input[key].as_str());
    target.unwrap_or_default()
}

/// Whether `word` is a path into the wiki or a suite, which hold the fix and the answers.
fn is_wiki_or_suite(word: &str) -> bool {
    let path = word.trim_matches(['"', '\'', ';']);
    let path = path.strip_prefix(WORKSPACE_MARK).unwrap_or(path).trim_start_matches(['.', '/']);
    let is_in_a_suite = path.split('/').rev().skip(1).any(|folder| folder == suite::FOLDER);
    wiki_folder::holds(path) || is_in_a_suite
}

/// A search, a diff or a longer command can print such lines without naming their file.
fn leave_out_lines(call: &mut PastCall, tested_lines: &HashSet<&str>) {
    if call.name == "Read" {
        return;
    }
    let stays = |line: &&str| {
        let is_found_there = line.split_once(':').is_some_and(|(path, _)| is_wiki_or_suite(path));
        !is_found_there && !tested_lines.iter().any(|tested| line.trim_end().ends_with(tested))
    };
    call.result = call.result.split_inclusive('\n').filter(stays).collect();
}

fn hide_edited_text(call: &mut PastCall) {
    if is_edit(&call.name)
        && let Some(fields) = call.input.as_object_mut()
    {
        for (_, value) in fields.iter_mut().filter(|(key, _)| *key != "file_path") {
            rewrite_strings(value, &|_| LEFT_OUT.into());
        }
    }
}

/// How a path to one of an item's files ends, wherever the item was installed.
pub(super) fn last_two_parts(item: &Item, file: &str) -> String {
    let folder = item.folder().rsplit('/').next().unwrap_or_default();
    crate::git::join(folder, file)
}
