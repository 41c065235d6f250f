//! Finds two spellings of one key in a map whose keys are parsed, of which serde keeps the last.

use std::{
    hash::Hash,
    net::{IpAddr, SocketAddr},
    path::Path,
};

use foldhash::HashSet;

use super::{
    sample::{self, Step},
    trace::{Cause, Tracer},
};
use crate::schema::{document::Json, model::Model};

/// The key type of a map, if different strings can be one key. The map's schema does not show it.
#[derive(Clone, Copy)]
pub(super) enum KeyType {
    /// A type that rejects arbitrary strings.
    Parsed,
    Path,
}

impl KeyType {
    pub fn detect(model: &Model, tracer: Tracer, map_path: &[Step]) -> Option<Self> {
        let trace = sample::trace_unknown_key(model, tracer, map_path);
        if !trace.has_poison() && trace.causes.iter().any(|cause| matches!(cause, Cause::Custom(_)))
        {
            return Some(Self::Parsed);
        }
        let (before, after) = sample::build_context(model, map_path);
        let trace =
            tracer.trace_text(&format!(r#"{before}{{"":0}}{after}"#), Some(before.len() + 1));
        trace.causes.contains(&Cause::Poison { is_path: true }).then_some(Self::Path)
    }

    /// The first key of `map` that has the value of an earlier key.
    pub fn find_equivalent_key(self, map: Json<'_>) -> Option<&str> {
        match self {
            Self::Parsed => find_repeated_key(map, parse_key),
            Self::Path => find_repeated_key(map, |key| Some(Path::new(key))),
        }
    }
}

fn find_repeated_key<'a, K: Eq + Hash>(
    map: Json<'a>,
    parse: impl Fn(&'a str) -> Option<K>,
) -> Option<&'a str> {
    let mut seen = HashSet::default();
    let mut keys = map.members().filter_map(|(key, _)| key.as_str());
    keys.find(|key| parse(key).is_some_and(|parsed| !seen.insert(parsed)))
}

/// The key types of std, and those of the crate's features.
#[derive(PartialEq, Eq, Hash)]
enum ParsedKey {
    Address(IpAddr),
    SocketAddress(SocketAddr),
    Uuid(u128),
    Decimal {
        is_negative: bool,
        digits: String,
        exponent: i64,
    },
    #[cfg(feature = "chrono")]
    Time(time::ParsedTime),
    #[cfg(feature = "url")]
    Url(url::Url),
}

fn parse_key(key: &str) -> Option<ParsedKey> {
    let parsed = (key.parse().map(ParsedKey::Address).ok())
        .or_else(|| key.parse().map(ParsedKey::SocketAddress).ok())
        .or_else(|| parse_uuid(key))
        .or_else(|| parse_decimal(key));
    #[cfg(feature = "chrono")]
    let parsed = parsed.or_else(|| time::parse_time(key).map(ParsedKey::Time));
    #[cfg(feature = "url")]
    let parsed = parsed.or_else(|| key.parse().map(ParsedKey::Url).ok());
    parsed
}

fn parse_uuid(key: &str) -> Option<ParsedKey> {
    let digits = key.trim_start_matches("urn:uuid:").replace(['{', '}', '-'], "");
    u128::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 32).map(ParsedKey::Uuid)
}

fn parse_decimal(key: &str) -> Option<ParsedKey> {
    let unsigned = key.strip_prefix(['+', '-']).unwrap_or(key).replace('_', "");
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((&unsigned, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all_digits = [integer, fraction].concat();
    if all_digits.is_empty() || !all_digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let digits = all_digits.trim_matches('0').to_owned();
    let leading_zero_count = all_digits.len() - all_digits.trim_start_matches('0').len();
    let point_offset = integer.len().checked_signed_diff(leading_zero_count)?;
    let exponent = exponent.parse::<i64>().ok()?.checked_add(point_offset.try_into().ok()?)?;
    let is_zero = digits.is_empty();
    Some(ParsedKey::Decimal {
        is_negative: key.starts_with('-') && !is_zero,
        digits,
        exponent: if is_zero { 0 } else { exponent },
    })
}

#[cfg(feature = "chrono")]
mod time {
    use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc, Weekday};

    #[derive(PartialEq, Eq, Hash)]
    pub enum ParsedTime {
        Instant(DateTime<Utc>),
        DateTime(NaiveDateTime),
        Date(NaiveDate),
        Time(NaiveTime),
        Weekday(Weekday),
    }

    pub fn parse_time(key: &str) -> Option<ParsedTime> {
        (key.parse().map(ParsedTime::Instant).ok())
            .or_else(|| key.parse().map(ParsedTime::DateTime).ok())
            .or_else(|| key.parse().map(ParsedTime::Date).ok())
            .or_else(|| key.parse().map(ParsedTime::Time).ok())
            .or_else(|| key.parse().map(ParsedTime::Weekday).ok())
    }
}
