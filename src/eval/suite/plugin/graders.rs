//! A case's graders: those in `case.yaml`, then `graders/*.md`, and our own `graders/*.sh`.

use std::cell::RefCell;
use std::collections::HashSet;

use serde_yaml::Value;

use crate::agent::ToolMatch;
use crate::base::error::Result;
use crate::base::frontmatter::Document;
use crate::base::pattern;
use crate::eval::suite::fields::Fields;
use crate::eval::suite::{Check, Diagnostic, Grader, Match, Severity, Target};
use crate::git::{Tree, join};

/// Each type's own keys.
const TYPES: [(&str, &[&str]); 6] = [
    ("regex", &["pattern", "flags", "match", "target"]),
    ("tool_used", &["tool", "input_match", "min", "max"]),
    ("tool_order", &["before", "after"]),
    ("file_exists", &["path", "exists"]),
    ("llm", &["criteria", "focus"]),
    ("baseline", &["criteria", "baseline_file"]),
];

/// `main` is the file to blame when the case has no grader at all.
pub(crate) fn read(
    tree: &Tree,
    folder: &str,
    settings: &Fields,
    main: &Fields,
    diagnostics: &RefCell<Vec<Diagnostic>>,
) -> Result<Vec<Grader>> {
    let faults_before = diagnostics.borrow().len();
    let mut graders = Vec::new();
    for listed in settings.get("graders").and_then(Value::as_sequence).into_iter().flatten() {
        let fields = settings.inside(Some(listed));
        graders.extend(
            fields.required("name").and_then(|name| grader(tree, folder, &fields, name, "")),
        );
    }
    for file in tree.names(&join(folder, "graders"))? {
        let path = format!("{folder}/graders/{file}");
        let Some((stem, extension)) = file.rsplit_once('.') else { continue };
        if !["md", "sh"].contains(&extension) {
            if ["md", "sh", "yaml", "yml"].contains(&extension.to_lowercase().as_str()) {
                let message = "this is skipped, because a grader's name ends in `.md` or `.sh`";
                diagnostics.borrow_mut().push(Diagnostic::odd(path, message));
            }
            continue;
        }
        let document = Document::parse(tree.text(&path)?.unwrap_or_default().replace("\r\n", "\n"));
        let fields = Fields::of_frontmatter(&path, &document, diagnostics);
        if extension == "sh" {
            graders.extend(script(&fields, stem, document.body()));
        } else if document.header().is_some() {
            graders.extend(grader(
                tree,
                folder,
                &fields,
                fields.string("name").unwrap_or(stem.into()),
                document.body().trim(),
            ));
        } else {
            fields.diagnostic(
                Severity::Odd,
                "",
                "this grader has no frontmatter, so it is skipped",
            );
        }
    }
    let mut names = HashSet::new();
    if let Some(twice) = graders.iter().find(|grader| !names.insert(&grader.name)) {
        main.diagnostic(Severity::Invalid, "", format!("two graders are called `{}`", twice.name));
    } else if graders.is_empty()
        && diagnostics.borrow()[faults_before..]
            .iter()
            .all(|diagnostic| diagnostic.severity != Severity::Invalid)
    {
        main.diagnostic(Severity::Invalid, "", "the case has no graders, so it checks nothing");
    }
    Ok(graders)
}

fn weight(fields: &Fields, written: Option<String>) -> Option<f64> {
    let weight = written
        .map_or(Some(1.0), |weight| weight.trim().parse().ok())
        .filter(|weight: &f64| weight.is_finite() && *weight > 0.0);
    weight.or_else(|| {
        fields.invalid("weight", "`weight` must be a number above 0, with a point for decimals")
    })
}

fn script(fields: &Fields, name: &str, source: &str) -> Option<Grader> {
    let written =
        crate::regex!(r"(?m)^# *weight:(.*)$").captures(source).map(|found| found[1].to_owned());
    Some(Grader {
        weight: weight(fields, written)?,
        ..Grader::new(name, Check::Script { source: source.to_owned() })
    })
}

fn grader(tree: &Tree, folder: &str, fields: &Fields, name: String, body: &str) -> Option<Grader> {
    let kind = fields.required("type")?.to_lowercase().replace(['-', ' '], "_");
    let known = TYPES.iter().find(|(known, _)| *known == kind);
    let (_, keys) = known.or_else(|| {
        fields.invalid(
            "type",
            format!("`{kind}` is not one of {}", TYPES.map(|(name, _)| name).join(", ")),
        )
    })?;
    fields.allow_only(&[&["type", "name", "weight", "arm"], *keys].concat());
    let or_body = |key| {
        if body.is_empty() {
            fields.required(key)
        } else {
            fields.string(key).or(Some(body.to_owned()))
        }
    };
    let check = match kind.as_str() {
        "regex" => {
            let flags = fields.string("flags").unwrap_or_default();
            Check::Regex {
                pattern: regex(fields, "pattern", or_body("pattern")?, &flags)?,
                flags,
                expect: expect(fields)?,
                target: target(fields, "target")?,
            }
        }
        "tool_used" => {
            let (min, max) =
                (fields.number("min", 0..=10_000).unwrap_or(1), fields.number("max", 0..=10_000));
            if max.is_some_and(|max| max < min) {
                fields.diagnostic(
                    Severity::Odd,
                    "max",
                    format!("this can never pass, because `min` is {min}; add `min: 0`"),
                );
            }
            Check::ToolUsed { call: tool(fields)?, min, max }
        }
        "tool_order" => {
            Check::ToolOrder { before: step(fields, "before")?, after: step(fields, "after")? }
        }
        "file_exists" => {
            let exists =
                fields.string("exists").map_or(Ok(true), |exists| exists.to_lowercase().parse());
            Check::FileExists {
                glob: fields.required("path")?,
                exists: exists
                    .ok()
                    .or_else(|| fields.invalid("exists", "`exists` must be true or false"))?,
            }
        }
        "llm" => Check::Llm { criteria: or_body("criteria")?, focus: target(fields, "focus")? },
        _ => {
            let path = super::inside(fields, "baseline_file", &fields.required("baseline_file")?)?;
            let reference = tree
                .text(&join(folder, &path))
                .ok()
                .flatten()
                .map(|text| text.replace("\r\n", "\n"));
            if reference.is_none() {
                fields.diagnostic(
                    Severity::Unrunnable,
                    "baseline_file",
                    format!("`{path}` cannot be read"),
                );
            }
            Check::Baseline {
                criteria: or_body("criteria")?,
                reference: reference.unwrap_or_default(),
            }
        }
    };
    let with_only =
        match fields.string("arm").map(|arm| arm.to_lowercase().replace('_', "-")).as_deref() {
            Some("with-only") => true,
            Some("both") => false,
            Some(_) => return fields.invalid("arm", "`arm` must be `with-only` or `both`"),
            None => matches!(&check, Check::ToolUsed { call, .. } if call.tool == "Skill"),
        };
    Some(Grader { name, weight: weight(fields, fields.string("weight"))?, with_only, check })
}

fn regex(fields: &Fields, key: &str, pattern: String, flags: &str) -> Option<String> {
    match pattern::compile(&pattern, flags) {
        Ok(_) => Some(pattern),
        Err(why) => fields.invalid(key, format!("this is not a JavaScript regex: {why}")),
    }
}

fn expect(fields: &Fields) -> Option<Match> {
    match fields.string("match").map(|text| text.to_lowercase().replace('-', "_")).as_deref() {
        None | Some("contains") => Some(Match::Contains),
        Some("not_contains") => Some(Match::NotContains),
        Some(other) => {
            let count = other.strip_prefix("count:").and_then(|count| count.trim().parse().ok());
            count.map(Match::Count).or_else(|| {
                fields.invalid("match", "`match` must be `contains`, `not_contains` or `count:N`")
            })
        }
    }
}

fn target(fields: &Fields, key: &str) -> Option<Target> {
    let Some(value) = fields.get(key) else { return Some(Target::LastMessage) };
    match (value.as_str(), value["source"].as_str(), value["path"].as_str()) {
        (Some("last_message"), ..) => Some(Target::LastMessage),
        (Some("trace"), ..) => Some(Target::Trace),
        (Some("files"), ..) => Some(Target::Files),
        (Some("mock_calls"), ..) => {
            fields.diagnostic(
                Severity::Unrunnable,
                key,
                "MCP mocks are not supported, so there are no `mock_calls` to grade",
            );
            Some(Target::Trace)
        }
        (_, Some("file"), Some(path)) => {
            Some(Target::File(path.trim_start_matches("./").to_owned()))
        }
        _ => fields.invalid(
            key,
            format!(
                "`{key}` must be `last_message`, `trace`, `files` or {{source: file, path: P}}"
            ),
        ),
    }
}

pub(super) fn tool(fields: &Fields) -> Option<ToolMatch> {
    let tool = fields.required("tool")?;
    if tool.starts_with("mcp__") {
        fields.diagnostic(
            Severity::Unrunnable,
            "tool",
            "MCP servers and their mocks are not supported in eval runs",
        );
    }
    let input = match fields.string("input_match") {
        Some(pattern) => Some(regex(fields, "input_match", pattern, "")?),
        None => None,
    };
    Some(ToolMatch { tool, input })
}

fn step(fields: &Fields, key: &str) -> Option<ToolMatch> {
    match fields.get(key) {
        Some(value) if value.is_mapping() => tool(&fields.inside(Some(value))),
        _ => Some(ToolMatch { tool: fields.required(key)?, input: None }),
    }
}
