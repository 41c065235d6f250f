//! The store that keeps its entries in process memory.

mod table;
mod usage;

use std::{
    fmt,
    future::ready,
    hash::{BuildHasher, RandomState},
    sync::Mutex,
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::time::Instant;

use self::{
    table::{Table, TableEntry},
    usage::{OwnerId, UsageTracker},
};
use super::{
    Key, Rate, Record, Store, StoreError,
    digest::hash_key,
    quota::{self, Limit, Quota},
};
use crate::sync::lock;

/// A bounded in-memory store. It loses its records at exit, so it suits tests.
///
/// No entry is evicted before it expires. At a limit, new entries are rejected with an error that
/// names the method that raises the limit.
///
/// | | In all | Per caller |
/// |---|---|---|
/// | [`max_records`](Self::max_records) | 500,000 | 100,000 |
/// | [`max_bytes`](Self::max_bytes) | 512 MiB | 128 MiB |
/// | [`max_counters`](Self::max_counters) | 200,000 | 10,000 |
///
/// The last quarter of each total is reserved for callers that created an entry in the last one to
/// two days, so that a burst of new callers cannot lock them out. Callers that hold more than 1/64 of
/// their limit share half of the total, so that a few of them cannot fill the store.
///
/// ```
/// use omni_mcp::store::MemoryStore;
///
/// let store = MemoryStore::new().max_records(2_000_000, 500_000).max_bytes(1 << 30, 256 << 20);
/// ```
pub struct MemoryStore {
    // Keys are stored as hashes, so an entry's size does not depend on caller input.
    records: Mutex<Table<u128, Box<str>>>,
    counters: Mutex<Table<u64, u32>>,
    // Randomly seeded, so that a caller cannot craft a collision with another's counter or quota.
    hasher: RandomState,
}

impl MemoryStore {
    /// An empty store with the default limits.
    pub fn new() -> Self {
        let records = UsageTracker::new(Quota {
            unit: "records",
            max_entries: Limit { total: 500_000, per_caller: 100_000 },
            max_bytes: Limit { total: 512 << 20, per_caller: 128 << 20 },
        });
        let counters = UsageTracker::new(Quota {
            unit: "counters",
            max_entries: Limit { total: 200_000, per_caller: 10_000 },
            max_bytes: Limit::UNLIMITED,
        });
        Self {
            records: Mutex::new(Table::new(records)),
            counters: Mutex::new(Table::new(counters)),
            hasher: RandomState::new(),
        }
    }

    /// Limits the number of records: confirmations, outcomes and tasks.
    #[must_use]
    pub fn max_records(self, total: usize, per_caller: usize) -> Self {
        lock(&self.records).usage_tracker.quota.max_entries = Limit::new(total, per_caller);
        self
    }

    /// Limits the total size of record values. Large results may use three quarters of each limit;
    /// the rest is reserved for the records that claim calls.
    #[must_use]
    pub fn max_bytes(self, total: usize, per_caller: usize) -> Self {
        lock(&self.records).usage_tracker.quota.max_bytes = Limit::new(total, per_caller);
        self
    }

    /// Limits the number of active rate-limit windows. A caller has one per applicable rate limit.
    #[must_use]
    pub fn max_counters(self, total: usize, per_caller: usize) -> Self {
        lock(&self.counters).usage_tracker.quota.max_entries = Limit::new(total, per_caller);
        self
    }

    fn get_owner_id(&self, key: Key<'_>) -> OwnerId {
        OwnerId(self.hasher.hash_one((key.server, key.owner)))
    }

    fn compare_and_swap(
        &self,
        key: Key<'_>,
        expected: Option<&str>,
        new: Option<Record<'_>>,
    ) -> Result<bool, StoreError> {
        let id = hash_key(key);
        let now = Instant::now();
        let new = new.map(|Record { value, lifetime }| TableEntry {
            value: Box::from(value),
            bytes: value.len(),
            owner: self.get_owner_id(key),
            expires_at: now + lifetime.min(quota::MAX_LIFETIME),
        });

        let mut records = lock(&self.records);
        if records.get_unexpired(id, now).map(|entry| &*entry.value) != expected {
            return Ok(false);
        }
        match new {
            Some(entry) if expected.is_none() => records.create_entry(id, entry, now)?,
            Some(entry) => records.replace_entry(id, entry, now)?,
            None => records.remove_entry(id),
        }
        Ok(true)
    }

    fn count_call(&self, key: Key<'_>, rate: Rate) -> Result<Option<Duration>, StoreError> {
        let id = self.hasher.hash_one(key);
        let mut counters = lock(&self.counters);
        let now = Instant::now();
        match counters.get_unexpired(id, now) {
            Some(window) if window.value >= rate.calls() => {
                return Ok(Some(window.expires_at - now));
            }
            Some(window) => window.value += 1,
            None if rate.calls() == 0 => return Ok(Some(rate.period())),
            None => {
                let expires_at = now + rate.period().min(quota::MAX_LIFETIME);
                let window =
                    TableEntry { value: 1, bytes: 0, owner: self.get_owner_id(key), expires_at };
                counters.create_entry(id, window, now)?;
            }
        }
        Ok(None)
    }
}

impl Store for MemoryStore {
    fn get<'a>(&'a self, key: Key<'a>) -> BoxFuture<'a, Result<Option<String>, StoreError>> {
        Box::pin(async move {
            let id = hash_key(key);
            Ok(lock(&self.records)
                .get_unexpired(id, Instant::now())
                .map(|entry| entry.value.to_string()))
        })
    }

    fn swap<'a>(
        &'a self,
        key: Key<'a>,
        expected: Option<&'a str>,
        new: Option<Record<'a>>,
    ) -> BoxFuture<'a, Result<bool, StoreError>> {
        Box::pin(async move { self.compare_and_swap(key, expected, new) })
    }

    fn admit<'a>(
        &'a self,
        key: Key<'a>,
        rate: Rate,
    ) -> BoxFuture<'a, Result<Option<Duration>, StoreError>> {
        Box::pin(ready(self.count_call(key, rate)))
    }

    fn is_shared(&self) -> bool {
        false
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore")
            .field("records", &lock(&self.records).len())
            .field("counters", &lock(&self.counters).len())
            .finish_non_exhaustive()
    }
}
