//! The names of the headers that the Streamable HTTP transport defines.

pub(super) const LAST_EVENT_ID: &str = "last-event-id";
pub(crate) const METHOD: &str = "mcp-method";
pub(crate) const NAME: &str = "mcp-name";
pub(crate) const PROTOCOL_VERSION: &str = "mcp-protocol-version";
pub(crate) const SESSION_ID: &str = "mcp-session-id";
