//! The two ways to subscribe: a stream under the current revision, and a legacy client's connection.

use std::sync::Mutex;

use rmcp::{ErrorData, Peer, RoleServer, model::SubscriptionFilter, service::SubscriptionContext};

use super::{McpHandler, TransportContext};
use crate::{
    mcp::{
        Revision,
        changes::{self, MAX_SUBSCRIPTIONS, MAX_URI_BYTES},
        errors::{to_resource_error, to_rpc_error},
    },
    spawn::spawn_task,
    sync::lock,
};

impl McpHandler {
    /// The part of `requested` that is within the limits. The acknowledgement tells the client.
    pub(super) fn accept_filter(&self, requested: &SubscriptionFilter) -> SubscriptionFilter {
        let receiver = self.server.pipeline.subscribe_to_changes();
        lock(&self.connection.early_receivers).push(receiver);
        let mut accepted = requested.clone();
        if let Some(uris) = &mut accepted.resource_subscriptions {
            uris.retain(|uri| uri.len() <= MAX_URI_BYTES);
            uris.truncate(MAX_SUBSCRIPTIONS);
        }
        accepted
    }

    pub(super) async fn stream_changes(
        &self,
        subscription: &SubscriptionContext,
    ) -> Result<(), ErrorData> {
        let early = lock(&self.connection.early_receivers).pop();
        let mut receiver = early.unwrap_or_else(|| self.server.pipeline.subscribe_to_changes());
        let transport = self.authenticate_request(subscription.request_context()).await?;
        let _permit =
            self.server.pipeline.acquire_wait_permit(&transport.caller).map_err(to_rpc_error)?;
        let uris = subscription.accepted().resource_subscriptions.iter().flatten();
        let subscribed = Mutex::new(uris.cloned().collect());
        let deliver = async {
            while let Some(change_set) = changes::wait_for_changes(&mut receiver, &subscribed).await
            {
                for notification in
                    changes::build_notifications(&self.server, &transport, change_set).await?
                {
                    // The sink rejects the notification types that the client did not request.
                    _ = subscription.sink().send(notification).await;
                }
            }
            Ok(())
        };
        tokio::select! {
            ended = deliver => ended.map_err(to_rpc_error),
            () = subscription.cancelled() => Ok(()),
            () = self.connection.closing.cancelled() => Ok(()),
        }
    }

    pub(super) fn add_subscription(
        &self,
        transport: &TransportContext,
        uri: String,
    ) -> Result<(), ErrorData> {
        if !transport.has_session {
            let message = "A subscription needs a session, and this client has none.";
            return Err(ErrorData::invalid_request(message, None));
        }
        self.create_view(transport)
            .check_subscription(&uri)
            .map_err(|error| to_resource_error(&error, &uri, Revision::V2025_11_25))?;
        let mut subscriptions = lock(&self.connection.subscriptions);
        let is_full = subscriptions.len() >= MAX_SUBSCRIPTIONS && !subscriptions.contains(&uri);
        if is_full || uri.len() > MAX_URI_BYTES {
            let message = format!(
                "The limit is {MAX_SUBSCRIPTIONS} subscriptions of {MAX_URI_BYTES} bytes each."
            );
            return Err(ErrorData::invalid_params(message, None));
        }
        subscriptions.insert(uri);
        Ok(())
    }

    /// A legacy client receives change notifications for as long as it is connected.
    pub(super) fn push_changes(&self, mut transport: TransportContext, peer: Peer<RoleServer>) {
        let (server, connection) = (self.server.clone(), self.connection.clone());
        let client = self.get_client_state(&transport).clone();
        if lock(&client.subscriber).replace(transport.caller.clone()).is_some() {
            return;
        }
        let mut receiver = server.pipeline.subscribe_to_changes();
        let closing = connection.closing.clone();
        let push = async move {
            while let Some(change_set) =
                changes::wait_for_changes(&mut receiver, &connection.subscriptions).await
            {
                let Some(caller) = lock(&client.subscriber).clone() else { return };
                transport.caller = caller;
                // A client whose token has expired misses notifications until it sends a new one.
                let notifications =
                    changes::build_notifications(&server, &transport, change_set).await;
                for notification in notifications.unwrap_or_default() {
                    _ = peer.send_notification(notification).await;
                }
            }
        };
        spawn_task(async move { _ = closing.run_until_cancelled(push).await });
    }
}
