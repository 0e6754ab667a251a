//! `claude plugin eval`'s cases: a folder with `prompt.md`, `case.yaml` or both.

mod graders;
mod staging;

use std::cell::RefCell;

use super::fields::Fields;
use super::{Case, Diagnostic, Severity, Suite};
use crate::base::error::Result;
use crate::base::frontmatter::{Document, scalar};
use crate::git::{Tree, join};

pub(crate) const PROMPT: &str = "prompt.md";
pub(crate) const SETTINGS: &str = "case.yaml";
const PROMPT_KEYS: [&str; 16] = [
    "schema_version",
    "name",
    "description",
    "expected_outcome",
    "tags",
    "plugins",
    "runs",
    "model",
    "max_turns",
    "timeout_seconds",
    "allowed_tools",
    "disallowed_tools",
    "append_system_prompt",
    "env",
    "artifact_publish",
    "growthbook_overrides",
];
const MAX_DEPTH: usize = 8;

pub(crate) fn is_case(tree: &Tree, folder: &str) -> bool {
    tree.is_file(&join(folder, PROMPT)) || tree.is_file(&join(folder, SETTINGS))
}

/// Adds the cases at any depth below `folder`, except below those of the suite's own folders that
/// are `left_out`.
pub(crate) fn search(
    tree: &Tree,
    folder: &str,
    left_out: &dyn Fn(&str) -> bool,
    suite: &mut Suite,
    depth: usize,
) -> Result<()> {
    let (mocks, is_case) = (join(folder, "mocks"), is_case(tree, folder));
    if tree.is_folder(&mocks) {
        let message =
            "MCP mocks are not supported; run this suite with `claude plugin eval`".into();
        suite.diagnostics.push(Diagnostic {
            severity: Severity::Unrunnable,
            path: mocks,
            message,
            place: None,
            case: is_case.then(|| folder.to_owned()),
        });
    }
    note_misnamed_files(tree, folder, suite)?;
    if is_case {
        let diagnostics = RefCell::default();
        let case = case(tree, folder, &diagnostics)?;
        let diagnostics: Vec<Diagnostic> = diagnostics.into_inner();
        suite.cases.extend(
            diagnostics
                .iter()
                .all(|diagnostic| diagnostic.severity != Severity::Invalid)
                .then_some(case),
        );
        suite.diagnostics.extend(
            diagnostics
                .into_iter()
                .map(|diagnostic| Diagnostic { case: Some(folder.to_owned()), ..diagnostic }),
        );
    } else if depth < MAX_DEPTH {
        for name in tree
            .names(folder)?
            .iter()
            .filter(|name| !["mocks", "results"].contains(&name.as_str()) && !name.starts_with('.'))
        {
            if tree.is_folder(&join(folder, name)) && !(depth == 0 && left_out(name)) {
                search(tree, &join(folder, name), left_out, suite, depth + 1)?;
            }
        }
    }
    Ok(())
}

/// `claude plugin eval` reads only the exact names, so a near miss is not read here either.
fn note_misnamed_files(tree: &Tree, folder: &str, suite: &mut Suite) -> Result<()> {
    for name in tree.names(folder)? {
        let meant = name.to_lowercase().replace(".yml", ".yaml");
        if meant != name && [PROMPT, SETTINGS, "graders"].contains(&meant.as_str()) {
            let message = format!("this is skipped; rename it to `{meant}`");
            suite.diagnostics.push(Diagnostic::odd(join(folder, &name), message));
        }
    }
    Ok(())
}

fn case(tree: &Tree, folder: &str, diagnostics: &RefCell<Vec<Diagnostic>>) -> Result<Case> {
    let [prompt_path, settings_path] = [PROMPT, SETTINGS].map(|name| join(folder, name));
    let (prompt, settings) =
        (tree.text(&prompt_path)?.map(Document::parse), tree.text(&settings_path)?);
    let front = Fields::of_frontmatter(
        &prompt_path,
        prompt.as_ref().unwrap_or(&Document::parse("")),
        diagnostics,
    );
    let top = Fields::of_yaml(&settings_path, settings.as_deref().unwrap_or("{}"), diagnostics);
    let (execution, context) = (top.inside(top.get("execution")), top.inside(top.get("context")));
    let main = if prompt.is_some() { &front } else { &top };
    front.allow_only(&PROMPT_KEYS);
    if settings.is_some() && diagnostics.borrow().is_empty() {
        ["schema_version", "name"]
            .into_iter()
            .filter(|key| front.get(key).is_none())
            .for_each(|key| drop(top.required(key)));
    }
    // `prompt.md` wins over `case.yaml`.
    let holder = |key: &str, fallback| if front.get(key).is_some() { &front } else { fallback };
    let versioned = holder("schema_version", &top);
    if versioned
        .get("schema_version")
        .is_some_and(|version| !version.as_str().is_some_and(|version| version.starts_with("1.")))
    {
        versioned.diagnostic(
            Severity::Invalid,
            "schema_version",
            "`schema_version` must be \"1.1\", in quotes",
        );
    }

    let body = prompt
        .as_ref()
        .map(|prompt| prompt.body().trim().to_owned())
        .filter(|body| !body.is_empty());
    let text = body
        .or_else(|| execution.string("prompt"))
        .filter(|text| !text.trim().is_empty())
        .or_else(|| main.invalid("", "the prompt is empty"));
    let name = holder("name", &top)
        .string("name")
        .unwrap_or_else(|| folder.rsplit('/').next().unwrap_or(folder).to_owned());
    let mut case = Case::new(&name, folder, &text.unwrap_or_default())
        .tagged(holder("tags", &top).list("tags").unwrap_or_default());
    let run = |key| holder(key, &execution);
    case.runs = holder("runs", &top).number("runs", 1..=50).unwrap_or(case.runs);
    case.max_turns =
        run("max_turns").number("max_turns", 1..=200).map_or(case.max_turns, |turns| turns as u32);
    case.timeout_seconds = run("timeout_seconds")
        .number("timeout_seconds", 1..=3600)
        .map_or(case.timeout_seconds, |seconds| seconds as u64);
    case.model = run("model").string("model").filter(|model| !model.starts_with('-'));
    case.system = run("append_system_prompt").string("append_system_prompt").unwrap_or_default();
    case.allowed_tools = run("allowed_tools").list("allowed_tools").unwrap_or_default();
    case.denied_tools = run("disallowed_tools").list("disallowed_tools").unwrap_or_default();
    for (name, value) in
        run("env").get("env").and_then(|env| env.as_mapping()).into_iter().flatten()
    {
        match scalar(name)
            .filter(|name| crate::regex!("^EVAL_[A-Z0-9_]*$").is_match(name))
            .zip(scalar(value))
        {
            Some((name, value)) => drop(case.env.insert(name, value)),
            None => run("env").diagnostic(
                Severity::Invalid,
                "env",
                "each key of `env` must start with EVAL_ and hold a plain value",
            ),
        }
    }
    case.expected = holder("expected_outcome", &top).string("expected_outcome");
    case.drafted_from =
        top.list("drafted_from").into_iter().flatten().filter_map(|id| id.parse().ok()).collect();
    add_context(tree, &context, &mut case)?;
    staging::add(&top, &mut case);
    case.graders = graders::read(tree, folder, &top, main, diagnostics)?;
    Ok(case)
}

/// A path that a case names, if it stays inside the case's folder.
fn inside(fields: &Fields, key: &str, path: &str) -> Option<String> {
    let path = path.replace('\\', "/");
    let path = path.trim_start_matches("./").trim_end_matches('/');
    if path.starts_with('/')
        || path.split('/').any(|part| ["", ".", "..", "graders"].contains(&part))
    {
        return fields.invalid(
            key,
            format!("`{key}` must name something inside the case's folder, other than its graders"),
        );
    }
    Some(path.to_owned())
}

fn add_context(tree: &Tree, context: &Fields, case: &mut Case) -> Result<()> {
    let folder = case.source.clone();
    let named = |key| context.string(key).and_then(|path| inside(context, key, &path));
    (case.scaffold, case.history) = (named("scaffold_script"), named("history_file"));
    if case.scaffold.is_some() || case.history.is_some() {
        // A scaffold may copy in any file beside it.
        case.support = tree.files(&folder, &|path| {
            [PROMPT, SETTINGS, "graders", "baseline.json"].contains(&path)
        })?;
    }
    for (key, path) in [("scaffold_script", &case.scaffold), ("history_file", &case.history)] {
        if let Some(path) = path.as_ref().filter(|path| !case.support.contains_key(*path)) {
            context.diagnostic(Severity::Unrunnable, key, format!("`{path}` does not exist"));
        }
    }
    case.readable = context
        .list("add_dirs")
        .into_iter()
        .flatten()
        .filter_map(|path| inside(context, "add_dirs", &path))
        .collect();
    for path in &case.readable {
        let files = tree.files(&join(&folder, path), &|_| false)?;
        if files.is_empty() {
            context.diagnostic(
                Severity::Unrunnable,
                "add_dirs",
                format!("`{path}` is missing or empty"),
            );
        }
        case.fixtures
            .extend(files.into_iter().map(|(file, contents)| (join(path, &file), contents)));
    }
    Ok(())
}
