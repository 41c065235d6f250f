//! Typed, versioned records on top of a [`Store`].

use std::{sync::Arc, time::Duration};

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::json;

use crate::{
    error::{Error, Result},
    overload::report_rejection,
    store::{Key, Rate, Record, Store, StoreError, StoreTransaction},
};

/// Raise it with any change that an earlier release would misread, and keep reading the old one.
const FORMAT_VERSION: u32 = 1;

/// One server's part of a store.
#[derive(Clone)]
pub(super) struct Storage {
    store: Arc<dyn Store>,
    server_name: Arc<str>,
}

/// The address of one record or counter.
#[derive(Clone)]
pub(super) struct RecordKey {
    storage: Storage,
    owner: String,
    name: String,
}

/// A record as it was read, with the exact text that a swap must expect.
#[derive(Clone)]
pub(super) struct Stored<T> {
    pub key: RecordKey,
    pub text: String,
    pub record: T,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    record: T,
}

impl Storage {
    pub fn new(store: Arc<dyn Store>, server_name: &str) -> Self {
        Self { store, server_name: server_name.into() }
    }

    pub fn server_name(&self) -> &str {
        &self.server_name
    }

    pub fn build_key(&self, owner: String, name: String) -> RecordKey {
        RecordKey { storage: self.clone(), owner, name }
    }

    /// Counts one call. Returns the time until the next one is admitted, if this one is not.
    pub async fn count_call(
        &self,
        owner: &str,
        name: &str,
        rate: Rate,
    ) -> Result<Option<Duration>> {
        let key = Key { server: &self.server_name, owner, name };
        self.store.admit(key, rate).await.map_err(map_store_error)
    }
}

impl RecordKey {
    pub async fn load_record<T: DeserializeOwned>(&self) -> Result<Option<Stored<T>>> {
        let text = self.storage.store.get(self.as_key()).await.map_err(map_store_error)?;
        text.map(|text| self.decode_stored(text)).transpose()
    }

    pub fn decode_stored<T: DeserializeOwned>(&self, text: String) -> Result<Stored<T>> {
        Ok(Stored { key: self.clone(), record: decode_record(&text)?, text })
    }

    /// Reads through `transaction` if there is one, since it may hold the pool's only connection.
    pub async fn has_record(
        &self,
        transaction: Option<&mut (dyn StoreTransaction + '_)>,
    ) -> Result<bool> {
        let text = match transaction {
            Some(transaction) => transaction.get(self.as_key()).await,
            None => self.storage.store.get(self.as_key()).await,
        };
        Ok(text.map_err(map_store_error)?.is_some())
    }

    /// Replaces `expected` with `new`, and returns whether the store still held `expected`.
    pub async fn swap_record(
        &self,
        expected: Option<&str>,
        new: Option<&str>,
        lifetime: Duration,
    ) -> Result<bool, StoreError> {
        let new = new.map(|value| Record { value, lifetime });
        self.storage.store.swap(self.as_key(), expected, new).await
    }

    /// Writes a record under a name that contains a new random id.
    pub async fn create_record(&self, record: &impl Serialize, lifetime: Duration) -> Result<()> {
        let is_created = self.swap_record(None, Some(&encode_record(record)), lifetime).await;
        if is_created.map_err(map_store_error)? {
            return Ok(());
        }
        Err("a random record id is already in use".into())
    }

    pub fn as_key(&self) -> Key<'_> {
        Key { server: &self.storage.server_name, owner: &self.owner, name: &self.name }
    }
}

pub(super) fn encode_record(record: &impl Serialize) -> String {
    serde_json::to_string(&Versioned { version: FORMAT_VERSION, record })
        .expect("records are plain data")
}

/// A record that cannot be decoded is an error: treating it as absent could run a call again.
fn decode_record<T: DeserializeOwned>(text: &str) -> Result<T> {
    let build_error = |cause: String| {
        Error::unavailable(format!("Cannot decode the stored call record: {cause}."))
    };
    if let Ok(Versioned { version: FORMAT_VERSION, record }) = serde_json::from_str(text) {
        return Ok(record);
    }
    Err(build_error(match serde_json::from_str(text) {
        Ok(Versioned::<IgnoredAny> { version, .. }) if version != FORMAT_VERSION => {
            format!("format version is {version}, expected {FORMAT_VERSION}")
        }
        // The serde error is left out, since it may quote the record.
        _ => "it is malformed".to_owned(),
    }))
}

/// Whether `generate_random_id` could have returned `text`. Anything else needs no store lookup.
pub(super) fn is_record_id(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

pub(super) fn map_store_error(error: StoreError) -> Error {
    match error {
        StoreError::Full(limit) => {
            report_rejection("store");
            Error::unavailable(format!("The store is full: {limit}"))
                .details(json!({ "store": "full" }))
        }
        error => {
            tracing::warn!(error = Error::from(error).to_string(), "the store failed");
            Error::unavailable("The server's store is unreachable. Try again soon.")
        }
    }
}
