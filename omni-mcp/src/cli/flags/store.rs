//! The flags that select the store.

use clap::Args;

use super::common::apply_flags;
use crate::{
    error::Result,
    server::Builder,
    store::{Durability, FileStore, MemoryStore},
};

#[derive(Args)]
pub(super) struct StoreFlags {
    /// Where confirmations, outcomes and tasks are kept: `file:PATH`, `memory`, `redis://…` or
    /// `postgres://…` [default: a file in the user's state directory]
    #[arg(long, global = true, env = "OMNI_STORE", value_name = "URL", hide_env_values = true)]
    store: Option<String>,
    /// `none` accepts a Redis or PostgreSQL that can lose records, so that a write may run twice
    /// [default: full]
    #[arg(long, global = true, env = "OMNI_STORE_DURABILITY", value_name = "full|none", value_parser = parse_durability)]
    store_durability: Option<Durability>,
}

impl StoreFlags {
    pub fn apply(self, mut builder: Builder) -> Result<Builder> {
        apply_flags!(self to builder: store_durability);
        match self.store {
            Some(url) => select_store(builder, &url),
            None => Ok(builder),
        }
    }
}

fn parse_durability(text: &str) -> Result<Durability, &'static str> {
    match text {
        "full" => Ok(Durability::Full),
        "none" => Ok(Durability::None),
        _ => Err("expected `full` or `none`"),
    }
}

#[cfg(feature = "postgres")]
fn open_postgres_store(url: &str) -> Result<crate::store::PostgresStore> {
    // sqlx's error is left out, since it may quote a part of the password.
    let pool = sqlx::PgPool::connect_lazy(url).map_err(|_| {
        "the store's URL does not have the form postgres://user:password@host:5432/database, or \
         has an invalid parameter"
    })?;
    Ok(pool.into())
}

fn select_store(builder: Builder, url: &str) -> Result<Builder> {
    match url.split_once(':') {
        None if url == "memory" => Ok(builder.store(MemoryStore::new())),
        // Otherwise each working directory would get a store of its own, in a directory named `~`.
        Some(("file", path)) if path.starts_with('~') => {
            Err("a shell does not expand `~` in --store file:PATH; write `$HOME`".into())
        }
        Some(("file", path)) if !path.is_empty() => Ok(builder.store(FileStore::new(path))),
        Some((
            "redis" | "rediss" | "valkey" | "valkeys" | "redis+unix" | "valkey+unix" | "unix",
            _,
        )) => {
            cfg_select! {
                feature = "redis" => Ok(builder.store(crate::store::RedisStore::open(url)?)),
                _ => Err(super::common::build_missing_feature_error("--store", "redis")),
            }
        }
        Some(("postgres" | "postgresql", _)) => {
            cfg_select! {
                feature = "postgres" => Ok(builder.store(open_postgres_store(url)?)),
                _ => Err(super::common::build_missing_feature_error("--store", "postgres")),
            }
        }
        // The value is left out, since it may contain a password.
        _ => Err("--store must be file:PATH, memory, redis://:password@host:6379/0 or \
                  postgres://user:password@host/database"
            .into()),
    }
}
