use std::net::IpAddr;

/// Whether `host`, a name or an address without a port, always means this machine.
pub(crate) fn is_loopback_host(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || parse_ip_address(host).is_some_and(|address| address.is_loopback())
}

/// An IPv6 address may be in brackets, as in a URL.
pub(crate) fn parse_ip_address(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok()
}
