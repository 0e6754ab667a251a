//! Takes the project's old folder out of a conversation, so that a run can put its own there.

use std::collections::BTreeMap;
use std::path::Path;

use memchr::memmem::Finder;

use crate::base::history::Message;
use crate::base::text::with_folder_as;

/// Stands for the project's top folder.
pub(crate) const WORKSPACE_MARK: &str = "{project-folder}";

/// Where the project was. The agent may have started in a folder below it or in another checkout,
/// so the files that it opened say more than `folder` does.
pub(super) fn project_root(messages: &[Message], folder: &str, checkout: &Path) -> String {
    let mut votes: BTreeMap<&str, usize> = BTreeMap::new();
    let calls = messages.iter().flat_map(|message| &message.tool_calls);
    for file in calls.filter_map(|call| call.file()).filter(|file| file.starts_with('/')) {
        let mut slashes = file.match_indices('/').skip(1).map(|(at, _)| at);
        if let Some(at) = slashes.find(|at| checkout.join(&file[at + 1..]).is_file()) {
            *votes.entry(&file[..at]).or_default() += 1;
        }
    }
    let likeliest = votes.into_iter().max_by_key(|(_, votes)| *votes);
    match likeliest {
        // A lone README.md elsewhere must not outvote the folder itself.
        Some((root, votes)) if votes > 1 || folder.starts_with(root) => root.to_owned(),
        _ => folder.to_owned(),
    }
}

pub(super) fn marked(text: &str, root: &str) -> String {
    if root.len() <= 1 {
        return text.to_owned();
    }
    with_folder_as(text, &Finder::new(root), WORKSPACE_MARK).into_owned()
}
