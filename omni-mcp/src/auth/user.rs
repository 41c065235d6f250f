use core::fmt::NumBuffer;
use std::{
    net::{IpAddr, Ipv6Addr},
    sync::Arc,
};

use serde::Deserialize;
use serde_json::Value;

use super::AuthInfo;
use crate::error::Result;

/// The caller's identity, as returned by the authenticator. Cheap to clone.
///
/// ```
/// use omni_mcp::User;
///
/// let ada = User::new("ada").tenant("acme").scopes(["orders:write"]);
/// assert!(ada.has_scope("orders:write"));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct User(Option<Arc<Identity>>);

#[derive(Clone, Debug, PartialEq, Default)]
struct Identity {
    id: String,
    tenant: Option<String>,
    scopes: Vec<String>,
    claims: Value,
    /// The scopes that the user's client can request after a challenge.
    step_up_scopes: Option<Arc<[String]>>,
}

impl User {
    /// An authenticated user with no tenant and no scopes.
    pub fn new(id: impl Into<String>) -> Self {
        Self(Some(Arc::new(Identity { id: id.into(), ..Identity::default() })))
    }

    /// An unauthenticated caller. Setting its tenant, scopes or claims has no effect.
    pub fn anonymous() -> Self {
        Self(None)
    }

    /// Sets the tenant. Users with the same id in different tenants are different callers.
    #[must_use]
    pub fn tenant(self, tenant: impl Into<String>) -> Self {
        self.update_identity(|identity| identity.tenant = Some(tenant.into()))
    }

    /// Grants scopes.
    #[must_use]
    pub fn scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.update_identity(|identity| identity.scopes.extend(scopes.into_iter().map(Into::into)))
    }

    /// Attaches arbitrary claims, which [`claims_as`](Self::claims_as) deserializes.
    #[must_use]
    pub fn claims(self, claims: Value) -> Self {
        self.update_identity(|identity| identity.claims = claims)
    }

    /// The user's id; empty for an anonymous caller.
    pub fn id(&self) -> &str {
        self.0.as_ref().map_or("", |identity| &identity.id)
    }

    /// The user's tenant.
    pub fn tenant_id(&self) -> Option<&str> {
        self.0.as_ref()?.tenant.as_deref()
    }

    /// Whether the user was granted `scope`.
    pub fn has_scope(&self, scope: &str) -> bool {
        self.granted_scopes().iter().any(|granted| granted == scope)
    }

    /// The scopes that the user was granted.
    pub fn granted_scopes(&self) -> &[String] {
        self.0.as_ref().map_or(&[], |identity| &identity.scopes)
    }

    /// Deserializes the claims as `T`.
    pub fn claims_as<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        Ok(T::deserialize(self.0.as_ref().map_or(&Value::Null, |identity| &identity.claims))?)
    }

    /// Whether this is [`User::anonymous`].
    pub fn is_anonymous(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn set_step_up_scopes(self, scopes: Arc<[String]>) -> Self {
        self.update_identity(|identity| identity.step_up_scopes = Some(scopes))
    }

    /// Whether the user has `scope`, or their client can request it after a challenge.
    pub(crate) fn can_obtain_scope(&self, scope: &str) -> bool {
        let step_up_scopes =
            self.0.as_ref().and_then(|identity| identity.step_up_scopes.as_deref());
        self.has_scope(scope) || step_up_scopes.unwrap_or_default().iter().any(|name| name == scope)
    }

    fn update_identity(mut self, change: impl FnOnce(&mut Identity)) -> Self {
        if let Some(identity) = &mut self.0 {
            change(Arc::make_mut(identity));
        }
        self
    }
}

/// The user and the `AuthInfo` of an authenticated request.
#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub user: User,
    pub info: AuthInfo,
}

impl Caller {
    /// The unique key that identifies this caller in rate limits, records and sessions.
    pub fn to_owner_key(&self) -> String {
        if self.user.is_anonymous() {
            return match self.info.peer().map(|peer| peer.ip().to_canonical()) {
                // `Display` for an address takes five times as long, and a session needs this key
                // for each request.
                Some(IpAddr::V4(address)) => {
                    let mut key = String::with_capacity("address:255.255.255.255".len());
                    for (prefix, octet) in
                        ["address:", ".", ".", "."].into_iter().zip(address.octets())
                    {
                        key.extend([prefix, octet.format_into(&mut NumBuffer::new())]);
                    }
                    key
                }
                // One IPv6 subscriber controls a whole /64, so the prefix identifies the caller.
                Some(IpAddr::V6(address)) => {
                    format!("address:{}", Ipv6Addr::from_bits(address.to_bits() >> 64 << 64))
                }
                None => "anonymous".to_owned(),
            };
        }
        match self.user.tenant_id() {
            Some(tenant) => format!("tenant:{}:{tenant}:{}", tenant.len(), self.user.id()),
            None => ["user:", self.user.id()].concat(),
        }
    }
}
