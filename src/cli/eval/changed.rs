use serde_json::json;
use wikiskill::checkout::Checkout;
use wikiskill::error::Result;
use wikiskill::eval::suite::Suite;
use wikiskill::item::Bundle;

use crate::cli::ui::plain;
use crate::cli::{Context, Outcome};

/// List the items that differ from the base and have a suite, one a line
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wikiskill eval changed --base origin/main")]
pub struct Args {
    /// The revision to compare with [default: the base branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context, checkout: &Checkout) -> Result<Outcome> {
        let Checkout { repo, catalog, .. } = checkout;
        let (tree, base) = (repo.working_tree(), checkout.base_snapshot(self.base.as_deref())?);
        let mut changed = Vec::new();
        for item in &catalog.items {
            let before = base.as_ref().map_or(Ok(None), |base| base.digest(&item.name))?;
            if before == Some(Bundle::load(repo, &tree, item)?.digest) {
                continue;
            }
            match Suite::find(&tree, catalog, item)? {
                Some(_) => changed.push(&item.name),
                None => context.ui.warn(&format!("{} has changed and has no suite", item.name)),
            }
        }
        context.ui.emit(&json!({ "items": changed }), || changed.iter().map(plain).collect());
        Ok(Outcome::Done)
    }
}
