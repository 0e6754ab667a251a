//! A document in words and tables, for the terminal, a job summary and a pull request alike.

use super::gate::{Arm, Gain};
use super::{ArmSummary, CaseResult, EvalResult};
use crate::wiki::escape_markdown;

pub(crate) fn score(score: Option<f64>) -> String {
    or_dash(score.map(|score| format!("{score:.2}")))
}

pub(crate) fn rate(rate: Option<f64>) -> String {
    match rate {
        Some(rate) => format!("{:.0}%", rate * 100.0),
        None => "unknown".into(),
    }
}

/// A cell for what may not be known.
pub(crate) fn or_dash(cell: Option<String>) -> String {
    cell.unwrap_or_else(|| "-".into())
}

/// A difference of scores in hundredths, with its sign.
pub(crate) fn points(share: f64) -> String {
    format!("{:+}", (share * 100.0).round() as i64)
}

/// `+25 points (90% interval +12 to +38; 5 cases won, 0 lost, 15 tied)`.
pub(crate) fn gain(Gain { mean, interval: [low, high], won, lost, tied, .. }: &Gain) -> String {
    format!(
        "{} points (90% interval {} to {}; {} won, {lost} lost, {tied} tied)",
        points(*mean),
        points(*low),
        points(*high),
        crate::base::text::count(*won, "case")
    )
}

fn arm_row(item: &str, arm: Arm, summary: &ArmSummary) -> Vec<String> {
    let mut fired = rate(summary.trigger_rate);
    if arm == Arm::Without || crate::item::is_instructions_id(item) {
        fired = "-".into();
    } else if summary.false_trigger_rate > Some(0.0) {
        fired += &format!(" ({} wrongly)", rate(summary.false_trigger_rate));
    }
    let runs = summary.runs as f64;
    vec![
        arm.to_string(),
        score(summary.score),
        fired,
        summary.runs.to_string(),
        or_dash(summary.tokens.map(|tokens| format!("{:.0}", tokens as f64 / runs))),
        or_dash(summary.cost_usd.map(|cost| format!("${:.3}", cost / runs))),
        or_dash(summary.mean_seconds.map(|seconds| format!("{seconds:.1}s"))),
    ]
}

fn case_row(case: &CaseResult, arms: &[Arm]) -> Vec<String> {
    let mut notes = Vec::new();
    if case.aimed {
        notes.push("aimed");
    }
    if case.arms.is_empty() {
        notes.push("not run");
    }
    if case.guard {
        notes.push("guard");
    }
    if case.regressed {
        notes.push("regressed");
    }
    notes.extend(case.trouble(Arm::Candidate));
    let mut row = vec![case.name.clone()];
    row.extend(arms.iter().map(|&arm| score(case.score(arm))));
    row.push(notes.join(", "));
    row
}

pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl EvalResult {
    /// In the order in which people compare them.
    fn arms_in_order(&self) -> Vec<(Arm, &ArmSummary)> {
        [Arm::Without, Arm::Incumbent, Arm::Candidate]
            .into_iter()
            .filter_map(|arm| Some((arm, self.arms.get(&arm)?)))
            .collect()
    }

    pub fn arm_table(&self) -> Table {
        let header = ["arm", "score", "fired", "runs", "tokens/run", "cost/run", "time/run"];
        let rows = self
            .arms_in_order()
            .into_iter()
            .map(|(arm, summary)| arm_row(&self.item, arm, summary));
        Table::new(&header, rows.collect())
    }

    /// Regressions first, then the aimed cases, then other trouble.
    pub fn cases_worst_first(&self) -> Vec<&CaseResult> {
        let mut cases: Vec<&CaseResult> = self.cases.iter().collect();
        cases.sort_by_key(|case| {
            (!case.regressed, !case.aimed, case.trouble(Arm::Candidate).is_none())
        });
        cases
    }

    pub fn case_table(&self, cases: &[&CaseResult]) -> Table {
        let arms: Vec<Arm> = self.arms_in_order().into_iter().map(|(arm, _)| arm).collect();
        let mut header = vec!["case".to_owned()];
        header.extend(arms.iter().map(Arm::to_string));
        header.push("note".to_owned());
        Table { header, rows: cases.iter().map(|case| case_row(case, &arms)).collect() }
    }

    /// `accepted`, or what stands in for a verdict.
    pub fn headline(&self) -> String {
        match (self.verdict, &self.outage) {
            (Some(verdict), _) => verdict.to_string(),
            (None, Some(_)) => "not measured".into(),
            (None, None) => format!("scores {}", score(self.score(Arm::Candidate))),
        }
    }

    /// The lines under the headline.
    pub fn why(&self) -> Vec<String> {
        let mut lines = self.reasons.clone();
        lines.extend(self.outage.clone());
        if self.verdict.is_none()
            && let Some(worth) = &self.gain
        {
            lines.push(format!("Against no item: {}.", gain(worth)));
        }
        lines
    }

    /// Both tables and the model, in Markdown.
    pub fn markdown_tables(&self) -> String {
        if self.cases.is_empty() {
            return String::new();
        }
        let version = self
            .environment
            .agent_version
            .as_ref()
            .map(|version| format!(" {version}"))
            .unwrap_or_default();
        let model = escape_markdown(&format!(
            "{} through {}{version}",
            self.environment.model, self.environment.agent
        ));
        format!(
            "{}\n{}\nMeasured on {model}.\n",
            self.arm_table().markdown(),
            self.case_table(&self.cases_worst_first()).markdown()
        )
    }

    pub fn markdown(&self) -> String {
        format!(
            "## {}: {}\n\n{}\n\n{}",
            escape_markdown(&self.item),
            self.headline(),
            escape_markdown(&self.why().join(" ")),
            self.markdown_tables()
        )
    }
}

impl Table {
    pub fn new(header: &[&str], rows: Vec<Vec<String>>) -> Self {
        Self { header: header.iter().map(|&name| name.to_owned()).collect(), rows }
    }

    pub fn markdown(&self) -> String {
        let mut text = markdown_row(&self.header);
        text += &markdown_row(&vec!["---".to_owned(); self.header.len()]);
        for row in &self.rows {
            text += &markdown_row(row);
        }
        text
    }
}

fn markdown_row(cells: &[String]) -> String {
    let cells: Vec<String> = cells.iter().map(|cell| escape_markdown(cell)).collect();
    format!("| {} |\n", cells.join(" | "))
}
