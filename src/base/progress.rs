//! How the library tells the binary what is going on, since it never prints.

pub trait Progress: Sync {
    /// Something that the operator should see, in a log too.
    fn notice(&self, message: &str);
    /// Who pays for the runs that are about to start, and about how much.
    fn estimate(&self, message: &str);
    /// Only a command's first estimate is shown, and the first after this.
    fn begin_next_stage(&self);
    fn warn(&self, message: &str);
    /// What is going on, for a person who is waiting.
    fn working(&self, message: &str);
    /// This many more runs are needed.
    fn extend(&self, runs: usize);
    fn advance(&self);
}
