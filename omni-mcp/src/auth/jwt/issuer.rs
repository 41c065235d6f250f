//! Fetches an issuer's metadata and its JSON Web Key Set (JWKS).

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Client, Url, header::ACCEPT, redirect::Policy};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::keys::KeySet;
use crate::loopback::is_loopback_host;

/// The total timeout for metadata discovery and the JWKS request.
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Issuer {
    pub id: String,
    pub jwks_url: Option<String>,
}

#[derive(Deserialize)]
struct IssuerName {
    issuer: String,
}

#[derive(Deserialize)]
struct KeyMetadata {
    jwks_uri: String,
}

impl Issuer {
    pub fn validate_url(&self) -> Result<()> {
        parse_secure_url(self.jwks_url.as_ref().unwrap_or(&self.id)).map(drop)
    }

    pub async fn fetch_keys(&self) -> Result<KeySet> {
        run_with_timeout(async {
            let url = match &self.jwks_url {
                Some(url) => parse_secure_url(url)?,
                None => parse_secure_url(&self.fetch_metadata::<KeyMetadata>().await?.jwks_uri)?,
            };
            let keys: KeySet = fetch_json(&url).await.with_context(|| url.to_string())?;
            ensure!(!keys.is_empty(), "{url} has no RSA, ECDSA or Ed25519 key for signatures");
            Ok(keys)
        })
        .await
    }

    /// Returns the first metadata document that has the fields of `T`. Tries the URLs of RFC 8414
    /// and OIDC, in the order that MCP prescribes.
    pub async fn fetch_metadata<T: DeserializeOwned>(&self) -> Result<T> {
        let issuer = parse_secure_url(&self.id)?;
        let path = issuer.path().trim_end_matches('/');
        let mut metadata_paths = vec![
            format!("/.well-known/oauth-authorization-server{path}"),
            format!("/.well-known/openid-configuration{path}"),
            format!("{path}/.well-known/openid-configuration"),
        ];
        metadata_paths.dedup();

        let mut failures = Vec::new();
        for metadata_path in metadata_paths {
            let mut url = issuer.clone();
            url.set_path(&metadata_path);
            match fetch_json(&url).await.and_then(|document| self.parse_metadata(&document)) {
                Ok(metadata) => return Ok(metadata),
                Err(cause) => failures.push(format!("{url}: {cause:#}")),
            }
        }
        bail!("found no metadata ({})", failures.join("; "))
    }

    fn parse_metadata<T: DeserializeOwned>(&self, document: &Value) -> Result<T> {
        let IssuerName { issuer } = IssuerName::deserialize(document)?;
        ensure!(issuer == self.id, "the document is about the issuer {issuer:?}");
        Ok(T::deserialize(document)?)
    }
}

pub(super) async fn run_with_timeout<T>(fetch: impl Future<Output = Result<T>>) -> Result<T> {
    let fetched = tokio::time::timeout(FETCH_TIMEOUT, fetch).await;
    fetched.with_context(|| format!("no answer within {FETCH_TIMEOUT:?}"))?
}

/// Requires https except on loopback, because an attacker who alters the keys can forge tokens.
pub(super) fn parse_secure_url(text: &str) -> Result<Url> {
    let is_secure =
        |url: &Url| url.scheme() == "https" || url.scheme() == "http" && is_loopback(url);
    Url::parse(text).ok().filter(is_secure).with_context(|| {
        format!("a JWT issuer and its keys need an https URL, except on loopback; found {text:?}")
    })
}

fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(is_loopback_host)
}

/// Builds a client for requests to the issuer at `url`.
pub(crate) fn build_http_client(url: &Url) -> reqwest::Result<Client> {
    // A redirect could downgrade to http, and a proxy would send loopback traffic over the network.
    let client = Client::builder()
        .user_agent(concat!("omni-mcp/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::none());
    if is_loopback(url) { client.no_proxy() } else { client }.build()
}

async fn fetch_json<T: DeserializeOwned>(url: &Url) -> Result<T> {
    let client = build_http_client(url)?;
    let mut response = client.get(url.clone()).header(ACCEPT, "application/json").send().await?;
    ensure!(response.status().is_success(), "status {}", response.status());
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= MAX_DOCUMENT_BYTES, "larger than {MAX_DOCUMENT_BYTES} bytes");
    }
    Ok(serde_json::from_slice(&body)?)
}
