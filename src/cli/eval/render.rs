//! A measurement, for the terminal.

use crate::base::text::count;
use crate::eval::EvalResult;
use crate::eval::gate::Arm;
use crate::eval::summary::Table;
use crate::wiki::Verdict;

use crate::cli::ui::{BAD, BOLD, DIM, GOOD, WARN, paint, plain, table};

/// Cases without trouble are listed only while the table has at most this many rows.
const TABLE_ROWS: usize = 12;

fn verdict_style(verdict: Option<Verdict>) -> anstyle::Style {
    match verdict {
        Some(Verdict::Accepted) => GOOD,
        Some(Verdict::Rejected) => BAD,
        Some(Verdict::Inconclusive | Verdict::Unmeasured) => WARN,
        None => BOLD,
    }
}

pub(crate) fn print_table(Table { header, rows }: Table) -> Vec<String> {
    table(
        &header.iter().map(String::as_str).collect::<Vec<_>>(),
        rows.into_iter().map(|row| row.iter().map(plain).collect()),
    )
}

/// The verdict and why, then the arms, then the cases that need a look.
pub(crate) fn render(result: &EvalResult) -> Vec<String> {
    let reused = if result.reused { paint(DIM, " (measured earlier)") } else { String::new() };
    let mut model = format!(" on {}", plain(&result.environment.model));
    if result.verdict == Some(Verdict::Unmeasured) && result.arms.is_empty() {
        model.clear();
    }
    let mut lines = vec![format!(
        "{}: {}{model}{reused}",
        paint(BOLD, &result.item),
        paint(verdict_style(result.verdict), result.headline()),
    )];
    lines.extend(result.why().iter().map(plain));
    if result.cases.is_empty() {
        return lines;
    }
    let mut cases = result.cases_worst_first();
    if cases.len() > TABLE_ROWS {
        cases.retain(|case| case.regressed || case.aimed || case.trouble(Arm::Candidate).is_some());
    }
    let mut listed = result.case_table(&cases);
    listed.header.push("open with `wikiskill show`".into());
    for (row, case) in listed.rows.iter_mut().zip(&cases) {
        row.extend(case.worst_run(Arm::Candidate).map(|run| format!("run:{}", run.id)));
    }
    lines.push(String::new());
    lines.extend(print_table(result.arm_table()));
    lines.push(String::new());
    if !cases.is_empty() {
        lines.extend(print_table(listed));
    }
    if cases.len() < result.cases.len() {
        let not_run = result.cases.iter().filter(|case| case.arms.is_empty()).count();
        let passed = result.cases.len() - cases.len() - not_run;
        if passed > 0 {
            lines.push(paint(DIM, format!("  {} with full marks", count(passed, "case"))));
        }
        if not_run > 0 {
            lines.push(paint(DIM, format!("  {} not run", count(not_run, "case"))));
        }
    }
    lines.push(String::new());
    lines
}
