//! Holds what is stored to a new profile, or to new rules.

use std::path::Path;

use super::collect::{CLIENT, Rules};
use crate::base::error::Result;
use crate::base::record::{Record, RecordMeta};
use crate::workspace::{Admission, Exclusion, ProjectClass, Workspace};

/// The rules that the store was last checked against.
const SETTING: &str = "boundary";

fn fingerprint(workspace: &Workspace) -> Result<String> {
    let lists = workspace.classifier()?.fingerprint();
    Ok(workspace.privacy.fingerprint().with(&lists.to_string()).to_string())
}

pub(super) fn is_due(workspace: &Workspace) -> Result<bool> {
    Ok(workspace.store.setting(SETTING)? != Some(fingerprint(workspace)?))
}

/// Refuses all that today's rules would, if they have changed. The next scan then reads every
/// source again: a literal may stand in a part that was clipped, and a refusal may be lifted.
pub(crate) fn apply_profile(workspace: &Workspace) -> Result<()> {
    if !is_due(workspace)? {
        return Ok(());
    }
    let store = &workspace.store;
    let rules = Rules::new(workspace)?;
    store.transaction(|| {
        store.reset_watermarks()?;
        super::copies::move_records(workspace)?;
        let mut with_clients = foldhash::HashSet::default();
        for (conversation, place) in store.places()? {
            match &*rules.classifier.classify(&place) {
                ProjectClass::Excluded(reason) => store.bar(conversation, reason.as_str())?,
                ProjectClass::Client(_) => {
                    with_clients.insert(conversation);
                }
                _ => {}
            }
        }
        let admission = workspace.admission()?;
        let refused = store.pick_from_records(|record| {
            let RecordMeta { id, origin, .. } = record.meta;
            let is_clients = with_clients.contains(&record.meta.origin);
            Some((id, origin, refusal(&rules, &admission, record, is_clients)?))
        })?;
        for (id, conversation, reason) in refused {
            store.refuse(id, reason)?;
            // Its transcript may be gone, so no later scan would find that it reached in there.
            if reason == Exclusion::Skipped.as_str() {
                store.bar(conversation, reason)?;
            }
        }
        store.refuse_barred()?;
        workspace.recheck_moments()?;
        store.drop_tainted_answers(|text| workspace.privacy.check_strictly(text).is_err())?;
        store.set(SETTING, &fingerprint(workspace)?)
    })
}

fn refusal(
    rules: &Rules,
    admission: &Admission,
    record: Record,
    mut is_clients: bool,
) -> Option<&'static str> {
    let class = admission.class_of(&record.meta);
    let project = class.and_then(ProjectClass::project);
    let cwd = match project {
        Some(project) => Path::new(&project.root),
        None => rules.classifier.root(),
    };
    let mentioned = rules.classifier.mentioned_in(&record.text, cwd);
    for class in class.into_iter().chain(mentioned.as_deref()) {
        match class {
            ProjectClass::Excluded(reason) => return Some(reason.as_str()),
            ProjectClass::Client(_) => is_clients = true,
            _ => {}
        }
    }
    if is_clients && !rules.is_about_our_items(&record.meta.items) {
        return Some(CLIENT);
    }
    rules.privacy.clear(record).err().map(|violation| violation.kind())
}
