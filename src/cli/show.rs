//! `wikiskill show`: opens a page, a run or a record.

use crate::base::error::{self, Result};
use crate::base::record::Ref;
use crate::base::text::{count, nearest};
use crate::eval::RunOutput;
use crate::store::{CacheKind, Found};
use crate::wiki::paths;
use crate::wiki::{Page, Wiki};
use crate::workspace::{WORKSPACE_MARK, Workspace};
use serde_json::json;

use super::ui::{BOLD, DIM, paint, plain};
use super::{Context, Outcome};

const SHOWN_RECORDS: usize = 12;

/// Show a page, an eval run, or the records behind a ref or an id
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
        wikiskill show tag-before-changelog\n  \
        wikiskill show ext:session:9f2c41d07be35a68")]
pub(crate) struct Args {
    /// A page's slug, a ref from its evidence, run:ID, or an id from a ranking
    thing: String,
}

impl Args {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let workspace = context.workspace()?;
        let reference = self.thing.split_whitespace().find_map(Ref::parse);
        if let Some(saved) =
            workspace.store.cached(CacheKind::Run, self.thing.trim_start_matches("run:"))?
        {
            show_run(context, &workspace, &saved);
            return Ok(Outcome::Done);
        }
        let prefix = match &reference {
            Some(reference) => reference.hash(),
            None => &self.thing,
        };
        let found = workspace.store.find(prefix)?;
        if !found.is_empty() {
            show_records(context, &workspace, &found);
            return Ok(Outcome::Done);
        }
        let wiki = Wiki::load(&workspace.repo.working_tree())?;
        let slug = self.thing.rsplit('/').next().unwrap_or_default().trim_end_matches(".md");
        if let Some(page) = wiki.pages.get(slug) {
            show_page(context, page);
            return Ok(Outcome::Done);
        }
        let hint = if self.thing.starts_with("run:") {
            "a run is kept for 14 days, on the machine that ran it".into()
        } else if reference.is_some() {
            "a ref resolves only on the machine that read its trace".into()
        } else if let Some(near) = nearest(slug, wiki.pages.keys().map(String::as_str)) {
            format!("did you mean `{near}`?")
        } else {
            format!("{} lists the pages, and `wikiskill scan` what is waiting", paths::index())
        };
        Err(error::input(format!("there is nothing called `{}` here", self.thing), hint))
    }
}

fn show_page(context: &Context, page: &Page) {
    let evidence: Vec<_> = page
        .evidence
        .iter()
        .map(|evidence| json!({ "ref": evidence.reference, "date": evidence.date }))
        .collect();
    let document = json!({
        "slug": page.slug,
        "title": page.prose.title,
        "summary": page.prose.summary,
        "kind": page.prose.kind,
        "status": page.status,
        "skills": page.skills,
        "defect": page.defect,
        "count": page.count,
        "first_seen": page.first_seen,
        "last_seen": page.last_seen,
        "models": page.models,
        "signatures": page.signatures,
        "evidence": evidence,
        "body": page.prose.body,
    });
    context.ui.emit(&document, || vec![plain(page.text().trim_end())]);
}

fn show_run(context: &Context, workspace: &Workspace, saved: &RunOutput) {
    context.ui.emit(saved, || {
        let fired = match saved.fired {
            Some(true) => "fired",
            Some(false) => "did not fire",
            None => "firing is not shown",
        };
        let mut heading = format!("{} on {}: {fired}", saved.item, saved.case);
        if let Some(limit) = saved.reply.limit {
            heading += &format!(", ran out of {limit}");
        }
        let mut steps = vec![format!("person: {}", saved.prompt)];
        if let Some(replayed) = &saved.replayed {
            if saved.is_undecided() {
                heading += ", and ended in neither the mistake nor the right step";
            }
            let original = replayed.original.to_string().replace(WORKSPACE_MARK, ".");
            steps = vec![format!("\nAt the time:\n{original}"), "In this run:".into()];
        }
        for call in &saved.reply.tool_calls {
            steps.push(format!("{}: {}", call.name, call.input));
        }
        if !saved.reply.text.is_empty() {
            steps.push(format!("agent: {}", saved.reply.text));
        }
        for path in &saved.created {
            steps.push(format!("created: {path}"));
        }
        let mut lines = vec![paint(BOLD, heading)];
        lines.extend(steps.iter().map(|step| workspace.privacy.mask(step)));
        lines
    });
}

fn show_records(context: &Context, workspace: &Workspace, found: &[Found]) {
    let records: Vec<_> = found.iter().map(|found| record_json(workspace, found)).collect();
    context.ui.emit(&json!({ "records": records }), || {
        let earlier = found.len().saturating_sub(SHOWN_RECORDS);
        let mut lines: Vec<String> =
            found[earlier..].iter().map(|found| record_text(workspace, found)).collect();
        if earlier > 0 {
            lines.push(format!("And {}; --json has them all.", count(earlier, "earlier record")));
        }
        lines
    });
}

fn record_json(workspace: &Workspace, Found { source, record }: &Found) -> serde_json::Value {
    let record = match record {
        Ok(record) => record,
        Err(reason) => return json!({ "refused": reason, "source": source }),
    };
    let meta = &record.meta;
    json!({
        "id": meta.id,
        "ref": meta.reference(),
        "signature": meta.signature,
        "signal": meta.signal,
        "at": meta.at,
        "agent": meta.agent,
        "model": meta.model,
        "items": meta.items,
        "label": record.label,
        "text": workspace.privacy.mask(&record.text),
        "source": source,
    })
}

fn record_text(workspace: &Workspace, Found { source, record }: &Found) -> String {
    let source = paint(DIM, source.as_deref().unwrap_or("typed in"));
    match record {
        Ok(record) => {
            let meta = &record.meta;
            let mut heading =
                format!("{} {}: {}", meta.reference(), meta.at.date_naive(), meta.signal);
            for used in meta.items.iter() {
                heading += &format!(", {}", used.name);
            }
            format!("{}\n{source}\n{}", paint(BOLD, heading), workspace.privacy.mask(&record.text))
        }
        Err(reason) => {
            let heading = format!("refused ({reason}): nothing of it is stored");
            format!("{}\n{source}\n", paint(BOLD, heading))
        }
    }
}
