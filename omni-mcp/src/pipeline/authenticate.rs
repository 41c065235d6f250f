//! The authenticate stage.

use super::{Pipeline, audit};
use crate::{
    auth::{AuthInfo, Caller, User},
    error::{Error, Result},
    panic::catch_panic,
};

impl Pipeline {
    /// Without an authenticator, every caller is anonymous.
    pub async fn authenticate(&self, info: AuthInfo) -> Result<Caller> {
        let Some(authenticator) = &self.hooks.authenticator else {
            return Ok(Caller { user: User::anonymous(), info });
        };
        let authentication = catch_panic(async { authenticator(info.clone()).await });
        let user = tokio::time::timeout(self.limits.timeout, authentication)
            .await
            .unwrap_or_else(|_| Err(Error::unavailable("Authentication timed out (--timeout).")))
            .map_err(|error| self.mask_error(error, None))
            .inspect_err(|error| {
                let caller = Caller { user: User::anonymous(), info: info.clone() };
                audit::log_rejection(&caller, None, error);
            })?;
        Ok(Caller { user, info })
    }
}
