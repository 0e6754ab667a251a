//! Asks the proposer, and turns its answer into the item's new text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::checks;
use super::context::{ProposerContext, SYSTEM};
use crate::agent::{Access, Agent, Asked, Call, Supervisor, Validated};
use crate::base::config::Role;
use crate::base::edit::{self, Edit, Op};
use crate::base::error::Result;
use crate::base::frontmatter::with_line_ends_of;
use crate::base::text::{headline, printable, without_bom};
use crate::git::{File, join};
use crate::item::{Bundle, Item};
use crate::privacy::{OutputCheck, added_hidden_text, fence};

#[derive(Debug, Deserialize, JsonSchema)]
struct Answer {
    /// Not asked for, since `edits` or `text` tell it. A model may still give one.
    action: Option<Action>,
    #[serde(default)]
    #[schemars(!default)]
    title: String,
    #[serde(default)]
    #[schemars(!default)]
    reason: String,
    #[serde(default)]
    #[schemars(!default)]
    pages: Vec<String>,
    // Another Markdown file of the item, in place of its main one.
    file: Option<String>,
    edits: Option<Vec<Edit>>,
    text: Option<String>,
    /// Not asked for. A model that gives one may think that it can change another file.
    #[schemars(skip)]
    path: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Patch,
    Create,
    None,
}

/// A change that has passed every check that costs nothing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ProposedChange {
    /// Below the item's folder. None is its main file.
    #[serde(default)]
    pub file: Option<String>,
    /// The whole file.
    pub text: String,
    pub title: String,
    pub reason: String,
    pub pages: Vec<String>,
}

impl ProposedChange {
    pub(crate) fn applied_to(&self, item: &Item, incumbent: Option<&Bundle>) -> Bundle {
        let mut bundle = incumbent.cloned().unwrap_or_else(|| Bundle::single(item.clone()));
        let Some(path) = &self.file else { return bundle.with_text(&self.text) };
        let executable = bundle.files.get(path).is_some_and(|file| file.executable);
        bundle.files.insert(path.clone(), File { executable, ..self.text.clone().into() });
        Bundle::new(bundle.item, bundle.files)
    }
}

pub(crate) enum ProposerReply {
    Change(ProposedChange),
    /// With the proposer's reason.
    NoChange(String),
}

pub(crate) fn ask(
    supervisor: &Supervisor,
    agent: &Agent,
    context: &ProposerContext,
) -> Result<Asked<ProposerReply>> {
    let folder = supervisor.scratch()?;
    context.write_folder(folder.path())?;
    let check = context.workspace.output_check(context.records.values().flatten())?;
    let timeout = context.workspace.config.call_timeout();
    let call = Call {
        role: Role::Proposer,
        system: SYSTEM,
        prompt: context.prompt(),
        schema: Some(schema(context)),
        access: Access::Read(folder.path()),
        timeout,
    };
    supervisor.ask(agent, &call, &check, |answer| validate(answer, context, &check))
}

/// Narrowed to what can be right for this item, for models that are held to their schema.
/// The fields are in the order in which they are best thought of.
fn schema(context: &ProposerContext) -> Value {
    let mut fields = json!({});
    if !context.trims && !context.pages.is_empty() {
        let slugs: Vec<&String> = context.pages.iter().map(|page| &page.slug).collect();
        let slug = json!({ "type": "string", "enum": slugs });
        let least = context.corrections_to_try_together().len().clamp(1, slugs.len());
        fields["pages"] = json!({ "type": "array", "items": slug, "minItems": least });
    }
    fields["reason"] = json!({ "type": "string" });
    if context.incumbent.is_some() {
        let edit = edit::schema(targets(context).as_deref());
        fields["edits"] = json!({ "type": "array", "items": edit });
    } else {
        fields["text"] = json!({ "type": "string" });
    }
    fields["title"] =
        json!({ "description": "What changes, in a few words", "type": "string", "minLength": 1 });
    let required: Vec<&String> = fields.as_object().into_iter().flat_map(Map::keys).collect();
    let mut schema = json!({ "type": "object", "properties": fields, "required": required });
    if !context.other_files.is_empty() {
        schema["properties"]["file"] = json!({
            "type": ["string", "null"],
            "description": format!("Leave it out for {}", context.item.file_name()),
        });
    }
    schema
}

/// None where a target may be any text.
fn targets<'a>(context: &'a ProposerContext) -> Option<Vec<&'a str>> {
    let text = context.item.document.text();
    // A schema reaches the model as it is, so it cannot hold what a prompt would have fenced.
    if context.trims || !context.other_files.is_empty() || fence(text) != printable(text) {
        return None;
    }
    edit::lines_as_targets(text)
}

fn validate(
    answer: Answer,
    context: &ProposerContext,
    check: &OutputCheck,
) -> Result<Validated<ProposerReply>> {
    let file = match answer.other_file(context) {
        Ok(file) => file,
        Err(problem) => return Ok(Validated::Refused(vec![problem])),
    };
    let old = context.text_of(file.as_deref());
    // First and alone, because other refusals quote the answer.
    if let Some(problem) = leak(&answer.written_beyond(old), context, check)? {
        return Ok(Validated::Refused(vec![problem]));
    }
    let title = headline(&answer.title, 120);
    let reason = headline(&answer.reason, 1_000);
    if let Some(problem) = hidden("", &title).or_else(|| hidden("", &reason)) {
        return Ok(Validated::Refused(vec![problem]));
    }
    if answer.action(context) == Action::None {
        return Ok(Validated::Valid(ProposerReply::NoChange(reason)));
    }
    let text = match answer.new_text(old, context) {
        Ok(text) => edit::keep_unchanged_lines(old, &text),
        Err(problem) => return Ok(Validated::Refused(vec![problem])),
    };
    // Edits that are each harmless can join up.
    let joined = leak(&edit::added_lines(old, &text), context, check)?;
    if let Some(problem) = joined.or_else(|| hidden(old, &text)) {
        return Ok(Validated::Refused(vec![problem]));
    }
    let mut pages: Vec<String> = answer
        .pages
        .iter()
        .map(|slug| slug.rsplit('/').next().unwrap_or(slug).trim_end_matches(".md").to_owned())
        .collect();
    pages.dedup();
    if context.trims {
        pages.clear();
    }
    let proposed = ProposedChange { file, text, title, reason, pages };
    if let Some(problem) = checks::refusal(context, &proposed) {
        return Ok(Validated::Refused(vec![problem]));
    }
    if let Some(problem) = checks::repetition(context, &proposed) {
        return Ok(Validated::StartOver(problem));
    }
    Ok(Validated::Valid(ProposerReply::Change(proposed)))
}

fn leak(text: &str, context: &ProposerContext, check: &OutputCheck) -> Result<Option<String>> {
    let mut published = vec![context.item.document.text()];
    published.extend(context.other_files.values().map(String::as_str));
    for page in &context.pages {
        published.extend([page.prose.title.as_str(), &page.prose.summary, &page.prose.body]);
    }
    let leak = check.leak_beyond(text, &published)?;
    Ok(leak.map(|leak| format!("the answer holds {leak}; say it in general terms")))
}

fn hidden(before: &str, after: &str) -> Option<String> {
    let hidden = added_hidden_text(before, after)?;
    Some(format!("the answer adds {hidden}; leave it out, or put it in backticks"))
}

/// Prose that replaces a bare heading was meant to go under it.
fn keeping_heading(text: &str, edit: &Edit) -> Edit {
    let mut edit = edit.clone();
    let Some(target) = &edit.target else { return edit };
    let Some((before, _)) = text.split_once(target) else { return edit };
    let is_in_code = before.matches("```").count() % 2 == 1;
    let is_heading = crate::regex!(r"^#{1,6} .*$").is_match(target)
        && text.lines().any(|line| line == target)
        && !is_in_code;
    let is_prose =
        !edit.content.trim().is_empty() && !edit.content.lines().any(|line| line.starts_with('#'));
    if edit.op == Op::Replace && is_heading && is_prose {
        edit.op = Op::InsertAfter;
        edit.content = format!("\n\n{}", edit.content.trim());
    }
    edit
}

impl Answer {
    /// Empty `edits` or an empty `text` say that nothing should change.
    fn action(&self, context: &ProposerContext) -> Action {
        if let Some(action) = self.action {
            return action;
        }
        let has_edits = self.edits.as_ref().is_some_and(|edits| !edits.is_empty());
        let has_text = self.text.as_ref().is_some_and(|text| !text.trim().is_empty());
        let has_either_field = self.edits.is_some() || self.text.is_some();
        if has_either_field && !has_edits && !has_text {
            Action::None
        } else if context.incumbent.is_some() {
            Action::Patch
        } else {
            Action::Create
        }
    }

    /// All that the model wrote, but for lines that it copied from the item into its edits.
    fn written_beyond(&self, item: &str) -> String {
        let shown = printable(item);
        let mut changes: Vec<&String> = self.text.iter().collect();
        for edit in self.edits.iter().flatten() {
            changes.push(&edit.content);
            changes.extend(&edit.target);
        }
        let mut written = vec![self.title.as_str(), &self.reason];
        written.extend(self.pages.iter().map(String::as_str));
        for change in changes {
            written.extend(change.lines().filter(|line| !shown.contains(line)));
        }
        written.join("\n")
    }

    /// The file that it changes, unless that is the main one.
    fn other_file(&self, context: &ProposerContext) -> Result<Option<String>, String> {
        let item = &context.item;
        if self.path.as_ref().is_some_and(|path| *path != item.path) {
            return Err(format!("only {} can be changed, not another path", item.path));
        }
        let named = self.file.as_deref().unwrap_or_default().trim().trim_start_matches("./");
        if self.action(context) == Action::None
            || ["", item.file_name(), &item.path].contains(&named)
        {
            return Ok(None);
        }
        let mut files = context.other_files.keys();
        let is_meant = |file: &&String| {
            [file.to_string(), join("item", file), join(item.folder(), file)]
                .iter()
                .any(|path| path == named)
        };
        match files.find(is_meant) {
            Some(file) => Ok(Some(file.clone())),
            None => Err("`file` must be one of the item's Markdown files that exist".into()),
        }
    }

    /// The whole file, as this answer would have it.
    fn new_text(&self, old: &str, context: &ProposerContext) -> Result<String, String> {
        let edits = self.edits.as_deref().unwrap_or_default();
        let whole = self.text.as_deref().unwrap_or_default().trim();
        let action = self.action(context);
        if context.incumbent.is_none() {
            if action == Action::Create && !whole.is_empty() {
                return Ok(format!("{whole}\n"));
            }
            return Err("the item does not exist, so give the whole file in `text`".into());
        }
        if action == Action::Patch && !edits.is_empty() {
            let edits: Vec<Edit> = edits.iter().map(|edit| keeping_heading(old, edit)).collect();
            edit::apply(old, &edits)
        } else if action == Action::Patch && !whole.is_empty() {
            let byte_order_mark = &old[..old.len() - without_bom(old).len()];
            Ok(with_line_ends_of(old, &format!("{byte_order_mark}{whole}\n")))
        } else {
            Err("the item exists, so give the change as `edits`".into())
        }
    }
}
