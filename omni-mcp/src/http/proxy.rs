//! The address of a client behind trusted reverse proxies.

use std::net::{IpAddr, SocketAddr};

use axum::{
    extract::ConnectInfo,
    http::{Extensions, HeaderMap},
};
use ipnet::IpNet;

/// Each proxy appends the address of its peer to `X-Forwarded-For`. The client is the last entry
/// that is no trusted proxy, since a client can write the earlier ones itself.
pub(crate) fn find_client_address(
    trusted_proxies: &[IpNet],
    extensions: &Extensions,
    headers: &HeaderMap,
) -> Option<SocketAddr> {
    let ConnectInfo(peer) = *extensions.get()?;
    let is_trusted = |address: SocketAddr| {
        trusted_proxies.iter().any(|network| network.contains(&address.ip().to_canonical()))
    };
    if !is_trusted(peer) {
        return Some(peer);
    }
    let lines = headers.get_all("x-forwarded-for").iter().rev();
    let entries = lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','));
    let mut client = peer;
    for address in entries.map_while(parse_address) {
        client = address;
        if !is_trusted(client) {
            break;
        }
    }
    Some(client)
}

/// Some proxies add the port.
fn parse_address(entry: &[u8]) -> Option<SocketAddr> {
    let text = str::from_utf8(entry).ok()?.trim();
    text.parse().ok().or_else(|| Some(SocketAddr::new(text.parse::<IpAddr>().ok()?, 0)))
}
