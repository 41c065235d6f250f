//! The approval page of a local server, on a loopback port of its own.
//!
//! Every OS user can connect to that port, so the pages are under a secret path. The secret is not
//! in a cookie, which a browser would send to every other port too. Nor is it in the browser's
//! command line, which other users can read: that names a private file, which redirects.

mod browser;

use std::{
    collections::HashMap,
    io::{self, Write},
    net::Ipv4Addr,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use axum::Router;
use maud::{DOCTYPE, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use tempfile::TempPath;
use tokio::{net::TcpListener, sync::OnceCell};

use super::{approval, site::Site};
use crate::{
    auth::User, error::Result, http::listen::serve_router, pipeline::Pipeline, spawn::spawn_task,
    store::generate_random_id, sync::lock,
};

/// How long a browser has to start and read the redirect file.
const REDIRECT_FILE_TTL: Duration = Duration::from_mins(10);

#[derive(Default)]
pub(super) struct LocalPages {
    /// The secret URL of each user's listener.
    base_urls: tokio::sync::Mutex<Vec<(User, String)>>,
    /// By request id.
    launches: Mutex<HashMap<String, Launch>>,
}

struct Launch {
    expires_at: SystemTime,
    is_open: Arc<OnceCell<bool>>,
}

impl LocalPages {
    /// Opens the page of the request `id` unless this process already has, and returns whether it
    /// is open.
    pub async fn open_page(&self, pipeline: &Arc<Pipeline>, user: &User, id: &str) -> bool {
        let is_open = {
            let (mut launches, now) = (lock(&self.launches), SystemTime::now());
            launches.retain(|_, launch| launch.expires_at > now);
            let expires_at = now + pipeline.limits().confirmation_ttl;
            let launch = Launch { expires_at, is_open: Arc::default() };
            launches.entry(id.to_owned()).or_insert(launch).is_open.clone()
        };
        let launch = || async {
            self.launch_browser(pipeline, user, id).await.unwrap_or_else(|error| {
                tracing::warn!(error = error.to_string(), "cannot open the approval page");
                false
            })
        };
        *is_open.get_or_init(launch).await
    }

    async fn launch_browser(
        &self,
        pipeline: &Arc<Pipeline>,
        user: &User,
        id: &str,
    ) -> Result<bool> {
        let page_url = format!("{}/approvals/{id}", self.get_base_url(pipeline, user).await?);
        let launch = move || {
            let file = write_redirect_file(&page_url)?;
            io::Result::Ok(browser::launch_browser(&build_file_url(&file)).then_some(file))
        };
        let Some(file) = tokio::task::spawn_blocking(launch).await?? else { return Ok(false) };
        spawn_task(async move {
            tokio::time::sleep(REDIRECT_FILE_TTL).await;
            drop(file);
        });
        Ok(true)
    }

    /// Starts `user`'s listener at the first call. It stops when the server shuts down.
    async fn get_base_url(&self, pipeline: &Arc<Pipeline>, user: &User) -> io::Result<String> {
        let mut base_urls = self.base_urls.lock().await;
        if let Some((_, base_url)) = base_urls.iter().find(|(owner, _)| owner == user) {
            return Ok(base_url.clone());
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let secret_path = format!("/{}{}", generate_random_id(), generate_random_id());
        let base_url = format!("http://{}{secret_path}", listener.local_addr()?);
        let site = Site::Local { pipeline: pipeline.clone(), user: user.clone() };
        let router = Router::new().nest(&secret_path, approval::build_router()).with_state(site);
        let max_body_bytes = pipeline.limits().max_request_bytes;
        spawn_task(serve_router(
            listener,
            router,
            max_body_bytes,
            pipeline.shutdown_token().clone(),
        ));
        base_urls.push((user.clone(), base_url.clone()));
        Ok(base_url)
    }
}

/// The file is readable by its owner alone, and is deleted on drop.
fn write_redirect_file(page_url: &str) -> io::Result<TempPath> {
    let page = html! {
        (DOCTYPE)
        meta charset="utf-8";
        meta http-equiv="refresh" content={ "0;url=" (page_url) };
        title { "Approval" }
        a href=(page_url) { "Open the approval page" }
    };
    let mut file = (tempfile::Builder::new().prefix("approval-").suffix(".html"))
        .tempfile_in(get_redirect_directory())?;
    file.write_all(page.into_string().as_bytes())?;
    Ok(file.into_temp_path())
}

/// A browser that is a snap, as on Ubuntu, has its own `/tmp` but can read the home directory.
fn get_redirect_directory() -> PathBuf {
    let has_browser_snap = |home: &PathBuf| {
        ["snap/firefox", "snap/chromium"].iter().any(|snap| home.join(snap).is_dir())
    };
    std::env::home_dir().filter(has_browser_snap).unwrap_or_else(std::env::temp_dir)
}

fn build_file_url(path: &Path) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b':').remove(b'.').remove(b'-').remove(b'_');
    let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    format!("file:///{}", percent_encode(path.trim_start_matches('/').as_bytes(), ESCAPED))
}
