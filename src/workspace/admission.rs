//! Which stored records a model may see under today's profile.

use std::sync::Arc;

use foldhash::HashMap;

use super::{ProjectClass, ProjectClassifier, Workspace};
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::base::ids::ProjectId;
use crate::base::record::RecordMeta;
use crate::privacy::Scrubbed;

/// The class of each project that the store knows of.
pub struct Admission(HashMap<ProjectId, Arc<ProjectClass>>);

impl Admission {
    pub fn class_of(&self, meta: &RecordMeta) -> Option<&ProjectClass> {
        self.0.get(&meta.foreign?).map(Arc::as_ref)
    }

    /// Whether a record waits for a person to admit its project.
    pub fn holds(&self, meta: &RecordMeta) -> bool {
        self.holds_project(meta.foreign)
    }

    /// None is this repository.
    pub fn holds_project(&self, project: Option<ProjectId>) -> bool {
        project.is_some_and(|id| !self.0.get(&id).is_some_and(|class| class.is_admitted()))
    }
}

impl Workspace {
    pub fn classifier(&self) -> Result<&Arc<ProjectClassifier>> {
        if let Some(classifier) = self.classifier.get() {
            return Ok(classifier);
        }
        let classifier = ProjectClassifier::new(self)?;
        Ok(self.classifier.get_or_init(|| Arc::new(classifier)))
    }

    pub fn admission(&self) -> Result<Admission> {
        let classifier = self.classifier()?;
        let mut classes = HashMap::default();
        for project in self.store.projects()? {
            classes.insert(project.id, classifier.classify_stored(&project));
        }
        Ok(Admission(classes))
    }

    /// A stored record, if it is neither held nor refused.
    pub fn cleared(&self, id: Hash) -> Result<Option<Scrubbed>> {
        let Some(record) = self.store.record(id)? else { return Ok(None) };
        if record.meta.foreign.is_some() && self.admission()?.holds(&record.meta) {
            return Ok(None);
        }
        match self.privacy.clear(record) {
            Ok(record) => Ok(Some(record)),
            Err(violation) => {
                self.store.refuse(id, violation.kind())?;
                Ok(None)
            }
        }
    }
}
