//! The text of pull requests. Whatever a model wrote stays text in them.

use serde_json::json;

use crate::base::hash::Hash;
use crate::base::text::{clip, count, defuse_mentions, headline, take_within_budget};
use crate::eval::EvalResult;
use crate::wiki::{Grounds, Page, Proposal, Status, Verdict, Wiki, code_block, escape_markdown};

/// GitHub's limit is 65,536 characters, and a banner may be added later.
const MAX_BYTES: usize = 64_000;
const STALE_MARK: &str = "<!-- wikiskill stale -->";
const STALE_BANNER: &str = "**Stale:** the item has changed on the base branch since this was \
    measured, so the verdict below no longer holds.";
/// How a stale body from 0.1.0 starts, which has no mark.
const OLD_STALE_START: &str = "**Stale:** the item has changed";
const MARKS: &str = "<!-- wikiskill marks:";

pub(crate) fn staled(title: &str, body: &str) -> (String, String) {
    (format!("[stale] {title}"), format!("{STALE_MARK}\n\n{STALE_BANNER}\n\n{body}"))
}

pub(crate) fn is_staled(body: &str) -> bool {
    // The mark counts only above the first heading: below it, a diff could hold anything.
    let top = body.split("\n## ").next().unwrap_or_default();
    top.lines().any(|line| line == STALE_MARK) || body.starts_with(OLD_STALE_START)
}

/// Title and body. The `diff` and `json` blocks are what [`Proposal::all_in`] reads back.
pub(crate) fn proposals(
    proposals: &[Proposal],
    wiki: &Wiki,
    drafted_cases: usize,
    stale: bool,
) -> (String, String) {
    let (title, mut body) = match proposals {
        [only] if only.series.is_none() => proposal(only, wiki),
        _ => series(proposals, wiki),
    };
    if drafted_cases > 0 {
        let cases = count(drafted_cases, "case");
        body += &format!(
            "\nThe first commit adds {cases} that a model wrote for this measurement. \
             A verdict is only as good as its cases, so read them too.\n"
        );
    }
    if stale { staled(&title, &body) } else { (title, body) }
}

fn series(proposals: &[Proposal], wiki: &Wiki) -> (String, String) {
    let (kept, failed): (Vec<&Proposal>, Vec<&Proposal>) =
        proposals.iter().partition(|one| one.is_on_branch());
    let mut title = match kept[..] {
        [only] => format!("{}: {}", only.item, only.title),
        _ => format!("{}: {}", proposals[0].item, count(kept.len(), "change")),
    };
    if kept.is_empty() {
        title = format!("[rejected] {title}");
    } else if kept.iter().any(|one| one.verdict == Verdict::Unmeasured) {
        title = format!("[unmeasured] {title}");
    }
    let mut body = String::from(
        "Each change has its own commit. Drop any that you do not want, and merge the rest: \
         the ledger follows.\n\n",
    );
    let share = MAX_BYTES / 4 / proposals.len();
    for (change, number) in kept.iter().zip(1..) {
        body += &format!("## {number}. {}\n\n", escape_markdown(&change.title));
        body += &format!("{}\n\n", Grounds::of(change, wiki));
        if let Some(gate) = change.document() {
            body += &format!("{}\n\n", escape_markdown(&gate.why().join(" ")));
        }
        let hunks: String = change
            .diff
            .split_inclusive('\n')
            .filter(|line| line.starts_with(['+', '-']))
            .skip(2)
            .collect();
        body += &format!("{}\n", code_block("diff", &clip(&hunks, share)));
        body += &format!(
            "{} From {}.\n\n",
            escape_markdown(&change.reason),
            escape_markdown(&change.pages.join(", "))
        );
    }
    if !failed.is_empty() {
        body += "## Tried and left out\n\n";
        for change in failed {
            body += &format!("- {} ({})\n", escape_markdown(&change.title), change.verdict);
        }
        body += "\n";
    }
    // The files on the branch have each gate's document.
    let mut facts = Vec::new();
    for change in proposals {
        facts.push(Proposal {
            diff: clip(&change.diff, share).into_owned(),
            gate: None,
            evidence_by_page: Default::default(),
            ..change.clone()
        });
    }
    let facts = code_block("json", &json!(facts).to_string());
    body += &format!("<details><summary>For the ledger</summary>\n\n{facts}\n</details>\n");
    (defuse_mentions(&headline(&title, 200)), body)
}

fn proposal(proposal: &Proposal, wiki: &Wiki) -> (String, String) {
    let mut title = format!("{}: {}", proposal.item, proposal.title);
    if proposal.verdict != Verdict::Accepted {
        title = format!("[{}] {title}", proposal.verdict);
    }
    let title = defuse_mentions(&headline(&title, 200));
    let mut body = proposal_body(proposal, wiki, true);
    if body.len() > MAX_BYTES {
        let mut short = proposal.clone();
        short.diff = clip(&proposal.diff, MAX_BYTES / 3).into_owned();
        if let Some(gate) = &mut short.gate {
            gate["cases"] = json!([]);
            gate["models"] = json!([]);
        }
        body = proposal_body(&short, wiki, false);
    }
    (title, body)
}

fn proposal_body(proposal: &Proposal, wiki: &Wiki, is_whole: bool) -> String {
    let gate = proposal.document();
    let why = match &gate {
        Some(gate) => escape_markdown(&gate.why().join(" ")),
        None => "No suite was run, so nothing says that this is better. Read it with care.".into(),
    };
    let verdict = proposal.verdict.to_string();
    let mut body = format!("**{}{}.** {why}\n\n", verdict[..1].to_uppercase(), &verdict[1..]);
    body += &format!("## Change\n\n{}\n\n", Grounds::of(proposal, wiki));
    if !proposal.reason.is_empty() {
        body += &format!("The proposer's reason: {}\n\n", escape_markdown(&proposal.reason));
    }
    body += &format!("{}\n", code_block("diff", &proposal.diff));
    if !proposal.pages.is_empty() {
        let lines = proposal.pages.iter().map(|slug| evidence_line(slug, &proposal.item, wiki));
        body += &format!("## Evidence\n\n{}\n", take_within_budget(MAX_BYTES / 8, lines).concat());
    }
    if let Some(gate) = &gate {
        body += &scores(gate, is_whole);
    }
    let facts = json!(Proposal { diff: String::new(), ..proposal.clone() }).to_string();
    let facts = code_block("json", &facts);
    body + &format!("<details><summary>Gate document</summary>\n\n{facts}\n</details>\n")
}

fn evidence_line(slug: &str, item: &str, wiki: &Wiki) -> String {
    let Some(page) = wiki.pages.get(slug) else { return format!("- {}\n", escape_markdown(slug)) };
    let newest = page.evidence_for(item).rev().take(3);
    let refs: Vec<String> = newest.map(|evidence| format!("`{}`", evidence.reference)).collect();
    let summary = escape_markdown(&page.prose.summary);
    let seen = page.evidence_for(item).count();
    format!("- `{slug}`, seen {seen} ({}): {summary}\n", refs.join(", "))
}

fn scores(gate: &EvalResult, is_whole: bool) -> String {
    let regressed: Vec<&str> =
        gate.cases.iter().filter(|case| case.regressed).map(|case| case.name.as_str()).collect();
    let regressions = if !is_whole {
        "The cases are in the proposal's file on this branch.".to_owned()
    } else if regressed.is_empty() {
        "Regressions: none.".to_owned()
    } else {
        format!("Regressions: {}.", escape_markdown(&regressed.join(", ")))
    };
    let cost = match gate.cost_usd() {
        Some(cost) => format!("${cost:.2}, cached runs included"),
        None => "not reported".to_owned(),
    };
    let tables = gate.markdown_tables();
    format!("## Scores\n\n{tables}\n{regressions} Cost of the agent's runs: {cost}.\n\n")
}

/// All that the rolling branch adds to the base.
pub(crate) fn wiki(wiki: &Wiki, base: &Wiki) -> String {
    let mut lines = Vec::new();
    for page in wiki.pages.values() {
        if let Some(news) = news(page, base.pages.get(&page.slug)) {
            lines.push(format!(
                "- **{}** ({news}; seen {}): {}\n",
                escape_markdown(&page.prose.title),
                page.evidence.len(),
                escape_markdown(&page.prose.summary)
            ));
        }
    }
    let marks = wiki.marks_beyond(base);
    let marks = marks.iter().map(|(mark, size)| format!(" {mark}:{size}"));
    format!(
        "What recent traces showed, in {}. A model wrote the prose; the counts and refs are \
         measured.\n\n{}\n\
         Push your own edits to this branch and they are kept. Closing it unmerged dismisses its \
         records.\n\n{MARKS}{} -->\n",
        count(lines.len(), "changed page"),
        take_within_budget(MAX_BYTES / 3, lines).concat(),
        take_within_budget(MAX_BYTES / 2, marks).concat(),
    )
}

/// What has happened to a page, if anything has.
fn news(page: &Page, before: Option<&Page>) -> Option<String> {
    let Some(before) = before else { return Some("new".into()) };
    if before.status != page.status {
        Some(if page.status == Status::Retired { "retired" } else { "reopened" }.into())
    } else if before.prose != page.prose {
        Some("edited".into())
    } else if page.evidence.len() > before.evidence.len() {
        Some(format!("{} more", page.evidence.len() - before.evidence.len()))
    } else {
        None
    }
}

/// What [`wiki`] left in a body for the case that it is closed.
pub(crate) fn marks(body: &str) -> Vec<(Hash, usize)> {
    let Some((_, listed)) = body.rsplit_once(MARKS) else { return Vec::new() };
    listed
        .split_whitespace()
        .filter_map(|mark| mark.split_once(':'))
        .filter_map(|(mark, size)| Some((mark.parse().ok()?, size.parse().ok()?)))
        .collect()
}
