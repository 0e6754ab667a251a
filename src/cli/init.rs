use serde_json::json;
use wikiskill::config::{self, Profile};
use wikiskill::error::Result;
use wikiskill::text::count;
use wikiskill::wiki::{self, Wiki};

use super::ui::{BOLD, paint};
use super::{Context, Outcome};

/// Create `wiki/` and `wikiskill.toml`, and say what was found
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let checkout = context.checkout()?;
        let _lock = checkout.lock()?;
        let tree = checkout.repo.working_tree();
        let mut files = wiki::missing_files(&tree);
        files.extend(wiki::index::refreshed(&Wiki::load(&tree)?, &tree)?.map(|text| (wiki::INDEX.into(), text.into())));
        files.extend((!tree.is_file(config::FILE)).then(|| (config::FILE.into(), config::TEMPLATE.to_owned().into())));
        checkout.repo.write(&files)?;
        std::fs::create_dir_all(checkout.root().join(tree.real_path(wiki::PATTERNS)?))?;
        let written: Vec<&str> = files.keys().map(String::as_str).collect();
        let items: Vec<&str> = checkout.catalog.items.iter().map(|item| item.name.as_str()).collect();
        context.ui.emit(&json!({ "written": written, "items": items }), || {
            let mut lines = vec![if written.is_empty() {
                "Already set up.".into()
            } else {
                format!("Wrote {}.", written.join(", "))
            }];
            lines.push(format!("Found {}.", count(items.len(), "item")));
            if checkout.profile.is_none() {
                lines.push(format!(
                    "Traces from other projects are held until {} exists (`tenants = []` is enough).",
                    Profile::path(&checkout.host).display()
                ));
            }
            lines.push(format!("Next: {}", paint(BOLD, "wikiskill maintain")));
            lines
        });
        Ok(Outcome::Done)
    }
}
