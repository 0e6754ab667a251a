use serde_json::json;
use wikiskill::checkout::Checkout;
use wikiskill::error::Result;
use wikiskill::eval::suite::Suite;
use wikiskill::item::{Bundle, Catalog};

use super::ui::plain;
use super::{Context, Outcome};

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
        let Checkout { repo, catalog, config, .. } = checkout;
        let (tree, base) = (repo.working_tree(), checkout.base_commit(self.base.as_deref())?);
        let base = base.map(|base| repo.tree(base)).transpose()?;
        let earlier =
            base.as_ref().map(|base| Catalog::load(base, &config.item_roots)).transpose()?.unwrap_or_default();
        let mut changed = Vec::new();
        for item in &catalog.items {
            let before = base
                .as_ref()
                .zip(earlier.get(&item.name))
                .map(|(base, item)| Bundle::load(repo, base, item))
                .transpose()?;
            if before.map(|before| before.digest) == Some(Bundle::load(repo, &tree, item)?.digest) {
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
