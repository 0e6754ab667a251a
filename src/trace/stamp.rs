//! Which event this is, and when it was. Few events end up in a record, so an id or a time of the
//! usual length is kept as it was written until someone asks.

use chrono::{DateTime, Utc};

use crate::base::hash::Hash;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Stamp {
    id: Deferred<Hash, 36>,
    time: Deferred<Option<DateTime<Utc>>, 24>,
}

#[derive(Debug, Clone, Copy)]
enum Deferred<T, const LENGTH: usize> {
    Known(T),
    Written([u8; LENGTH]),
}

impl<T, const LENGTH: usize> Deferred<T, LENGTH> {
    fn new(written: &[u8], read: fn(&[u8]) -> T) -> Self {
        match written.try_into() {
            Ok(written) => Self::Written(written),
            Err(_) => Self::Known(read(written)),
        }
    }

    fn get(self, read: fn(&[u8]) -> T) -> T {
        match self {
            Self::Known(value) => value,
            Self::Written(written) => read(&written),
        }
    }
}

fn hash(id: &[u8]) -> Hash {
    Hash::of([id])
}

fn rfc3339(time: &[u8]) -> Option<DateTime<Utc>> {
    DateTime::parse_from_rfc3339(str::from_utf8(time).ok()?).ok().map(|time| time.to_utc())
}

impl Stamp {
    /// From the event's own id, which a fork or a copy keeps, and its time by RFC 3339.
    pub(crate) fn written(id: &[u8], time: &[u8]) -> Self {
        Self { id: Deferred::new(id, hash), time: Deferred::new(time, rfc3339) }
    }

    /// For an event whose id has to be derived.
    pub(crate) fn derived(id: Hash, time: &[u8]) -> Self {
        Self { id: Deferred::Known(id), time: Deferred::new(time, rfc3339) }
    }

    pub(crate) fn known(id: Hash, time: Option<DateTime<Utc>>) -> Self {
        Self { id: Deferred::Known(id), time: Deferred::Known(time) }
    }

    /// Another event at the same time.
    pub(crate) fn with_id(self, id: Hash) -> Self {
        Self { id: Deferred::Known(id), ..self }
    }

    pub(crate) fn id(&self) -> Hash {
        self.id.get(hash)
    }

    pub(crate) fn time(&self) -> Option<DateTime<Utc>> {
        self.time.get(rfc3339)
    }
}
