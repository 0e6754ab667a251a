//! What a drafting kept and dropped.

use std::collections::BTreeMap;

use serde::Serialize;

use super::TARGET;
use crate::base::text::count;
use crate::deliver::Delivery;
use crate::eval::suite::Split;
use crate::eval::summary::Table;

#[derive(Debug, Serialize)]
pub(crate) struct Kept {
    pub name: String,
    pub kind: String,
    pub split: Split,
    pub page: Option<String>,
    /// In its trial, with the item as it is.
    pub score: Option<f64>,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Report {
    pub item: String,
    pub folder: String,
    pub kept: Vec<Kept>,
    /// How many cases were dropped, by reason.
    pub dropped: BTreeMap<&'static str, usize>,
    /// Pages whose mistake no case could bring about.
    pub unreproduced: Vec<String>,
    /// How many runs gave each page's mistake the chance, and on which model.
    pub tries: BTreeMap<String, usize>,
    pub model: Option<String>,
    pub validation_cases: usize,
    #[serde(flatten)]
    pub delivery: Option<Delivery>,
}

impl Kept {
    fn row(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.kind.clone(),
            self.split.to_string(),
            crate::eval::summary::score(self.score),
            self.page.clone().unwrap_or_default(),
        ]
    }
}

impl Report {
    pub(crate) fn table(&self) -> Table {
        Table {
            header: ["case", "kind", "split", "score today", "page"].map(String::from).into(),
            rows: self.kept.iter().map(Kept::row).collect(),
        }
    }

    /// What a reviewer should know besides the cases.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        for (why, cases) in &self.dropped {
            remarks.push(format!("Dropped {}: {why}.", count(*cases, "case")));
        }
        if !self.unreproduced.is_empty() {
            remarks.push(format!("Could not reproduce: {}.", self.unreproduced.join(", ")));
        }
        if self.validation_cases < TARGET {
            remarks.push(format!(
                "The suite has {} of the {TARGET} validation cases that the gate needs to see \
                 most real gains.",
                self.validation_cases
            ));
        }
        remarks
    }
}
