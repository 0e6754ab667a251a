//! Runs that outlive the measurement that paid for them.

use super::Runner;
use crate::base::error::Result;
use crate::eval::gate::Arm;
use crate::store::CacheKind;

/// The namespace of `eval run`, which every measurement may read.
const SHARED: &str = "";

impl Runner<'_> {
    /// How many runs of a case the cache alone can give.
    pub fn cached_runs(&self, arm: Arm, case: usize) -> Result<usize> {
        let case = &self.cases[case];
        let mut runs = 0;
        while self.cached(self.key(&self.namespace, arm, case, runs)?, case)?.is_some() {
            runs += 1;
        }
        Ok(runs)
    }

    /// Adds the runs of a finished measurement to the shared cache, wherever that has none.
    pub fn share_runs(&self) -> Result<()> {
        let mut shared = Vec::new();
        for (&(arm, case), runs) in &self.runs {
            let case = &self.cases[case];
            for (repeat, run) in runs.iter().enumerate() {
                let id = self.key(SHARED, arm, case, repeat)?;
                if self.cached(id, case)?.is_none() {
                    shared.push((id, &run.output));
                }
            }
        }
        let store = self.store();
        store.transaction(|| {
            for (id, output) in &shared {
                store.remember_with(
                    output.record(),
                    CacheKind::Run,
                    &id.to_string(),
                    self.supervisor.host.now,
                    output,
                )?;
            }
            Ok(())
        })?;
        self.measurement.release_runs(&store)
    }

    /// Keeps the runs of an unfinished measurement from expiring.
    pub fn keep_runs(&self) -> Result<()> {
        self.measurement.hold_runs(&self.store())
    }
}
