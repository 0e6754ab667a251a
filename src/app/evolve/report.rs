//! What an `evolve` came to, in words and tables.

use serde::Serialize;

use super::{Ending, Iteration, TestResult};
use crate::agent::Spent;
use crate::base::text::{clip, count};
use crate::deliver::Delivery;
use crate::eval::summary::{self, Table};
use crate::wiki::{Verdict, code_block, escape_markdown};

#[derive(Debug, Serialize)]
pub(crate) struct ArmReport {
    /// `current`, `traces` or `wiki`.
    pub arm: &'static str,
    pub iterations: Vec<Iteration>,
    pub stopped_at: Option<Ending>,
    /// None without a test split.
    pub test: Option<TestResult>,
    /// On evolving, not on testing. A measurement that both arms needed counts in both.
    pub spent: Spent,
    /// From the starting item to this arm's. Empty if no change was kept.
    pub diff: String,
}

#[derive(Debug, Serialize)]
pub(crate) struct Report {
    pub item: String,
    /// The starting item first, and the one that is delivered last.
    pub arms: Vec<ArmReport>,
    pub diff: String,
    #[serde(flatten)]
    pub delivery: Option<Delivery>,
}

impl Report {
    fn result(&self) -> &ArmReport {
        self.arms.last().expect("there is always an evolved arm")
    }

    pub(crate) fn headline(&self) -> String {
        let kept = self
            .result()
            .iterations
            .iter()
            .filter(|iteration| iteration.verdict == Some(Verdict::Accepted))
            .count();
        format!(
            "{}: {} kept in {}",
            self.item,
            count(kept, "change"),
            count(self.result().iterations.len(), "iteration")
        )
    }

    pub(crate) fn conclusion(&self) -> String {
        let mut text = String::new();
        if let Some(ending) = self.result().stopped_at {
            text += &format!("It stopped at {ending}. ");
        }
        text += &match &self.result().test {
            Some(test) => {
                format!("On {}: {}.", count(test.cases, "held-out case"), test.gain_in_words())
            }
            None => "There is no test split, so nothing is known of other tasks.".into(),
        };
        if self.arms.iter().any(|arm| arm.arm == "traces") {
            text += " One run cannot rank the arms: an interval covers the choice of test cases, \
                     and not the luck of the proposals.";
        }
        text
    }

    pub(crate) fn iteration_table(&self) -> Table {
        let mut rows = Vec::new();
        for (index, iteration) in self.result().iterations.iter().enumerate() {
            rows.push(vec![
                (index + 1).to_string(),
                summary::score(iteration.training_score),
                summary::score(iteration.before),
                summary::score(iteration.after),
                summary::or_dash(iteration.verdict.map(|verdict| verdict.to_string())),
                crate::base::text::headline(&iteration.title, 80),
                iteration.pages.join(", "),
            ]);
        }
        let header =
            ["iteration", "training", "before", "after", "verdict", "change", "from pages"];
        Table::new(&header, rows)
    }

    pub(crate) fn arm_table(&self) -> Table {
        let header = [
            "arm",
            "test score",
            "success",
            "gain",
            "regressions",
            "fired",
            "time/run",
            "calls",
            "cost",
            "outages",
        ];
        Table::new(&header, self.arms.iter().filter_map(ArmReport::row).collect())
    }

    pub(super) fn markdown(&self) -> String {
        let diff = if self.diff.is_empty() {
            "No change was kept. This branch holds what the wiki learned.\n".into()
        } else {
            code_block("diff", &clip(&self.diff, 30_000))
        };
        let mut text = format!(
            "**{}.** {}\n\n{diff}\n{}\n",
            escape_markdown(&self.headline()),
            self.conclusion(),
            self.iteration_table().markdown()
        );
        let arms = self.arm_table();
        if !arms.rows.is_empty() {
            text += &arms.markdown();
        }
        text
    }
}

impl ArmReport {
    fn row(&self) -> Option<Vec<String>> {
        let test = self.test.as_ref()?;
        let cost = if self.spent.unpriced_calls > 0 {
            "unknown".into()
        } else {
            format!("${:.2}", self.spent.cost_usd)
        };
        Some(vec![
            self.arm.into(),
            summary::score(Some(test.score)),
            summary::rate(Some(test.success)),
            if self.arm == "current" { "-".into() } else { test.gain_in_words() },
            test.regressions.to_string(),
            summary::rate(test.trigger_rate),
            summary::or_dash(test.mean_seconds.map(|seconds| format!("{seconds:.1}s"))),
            self.spent.calls.to_string(),
            cost,
            self.spent.outages.to_string(),
        ])
    }
}
