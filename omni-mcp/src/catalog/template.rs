//! The subset of RFC 6570 URI templates whose variables can be extracted from a URI.

use std::{
    borrow::Cow,
    cmp::Reverse,
    path::{Component, Path},
    sync::OnceLock,
};

use foldhash::HashSet;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use regex::Regex;
use serde::{Serialize, Serializer};

/// The characters that a client's URL parser may percent-encode, beside all that are not ASCII.
const UNSAFE_CHARACTERS: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'^').add(b'|');

/// Its literal text is in the form of `to_canonical_encoding`, and so is each URI that it is matched with.
pub(super) struct Template {
    scheme: String,
    /// The literal text between the scheme's colon and the first variable.
    prefix: String,
    /// `prefix` as URL parsers rewrite it, if that differs.
    normalized_prefix: Option<String>,
    variables: Vec<Variable>,
    /// The names in a final `{?a,b}`.
    query_variables: Vec<String>,
    integer_variables: Vec<String>,
    pattern: OnceLock<Option<Regex>>,
}

struct Variable {
    name: String,
    /// `{+name}`, which may span path segments.
    reserved: bool,
    /// The literal text up to the next variable.
    suffix: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Argument<'a> {
    Integer(u64),
    Text(Cow<'a, str>),
}

impl Template {
    pub fn parse(uri: &str) -> Result<Self, String> {
        let query = uri.strip_suffix('}').and_then(|rest| rest.split_once("{?"));
        let path = query.map_or(uri, |(path, _)| path);
        let mut parts = path.split('{');
        let Some((scheme, prefix)) = (parts.next())
            .filter(|literal| !literal.contains('}') && !uri.contains(char::is_whitespace))
            .and_then(|literal| literal.split_once(':'))
        else {
            return Err(format!(
                "{uri:?} is not a URI; expected a template such as \"orders://{{id}}\""
            ));
        };
        let parse_name = |name: &str| {
            let is_name =
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            is_name.then(|| name.to_owned())
        };
        let variables = parts.map(|part| {
            let (expression, suffix) =
                part.split_once('}').filter(|(_, suffix)| !suffix.contains('}'))?;
            Some(Variable {
                name: parse_name(expression.strip_prefix('+').unwrap_or(expression))?,
                reserved: expression.starts_with('+'),
                suffix: to_canonical_encoding(suffix).into_owned(),
            })
        });
        let query_variables = query.iter().flat_map(|(_, names)| names.split(',')).map(parse_name);
        let (Some(variables), Some(query_variables)) =
            (variables.collect::<Option<Vec<_>>>(), query_variables.collect())
        else {
            return Err(format!(
                "{uri:?} has a variable that is neither `{{name}}` nor `{{+name}}` nor a final `{{?a,b}}`"
            ));
        };
        if query.is_some() && path.contains(['?', '#']) {
            return Err(format!("{uri:?} has a literal `?` or `#` before `{{?..}}`"));
        }
        let prefix = to_canonical_encoding(prefix).into_owned();
        let template = Self {
            scheme: scheme.to_ascii_lowercase(),
            normalized_prefix: normalize_authority(scheme, &prefix, variables.is_empty()),
            prefix,
            variables,
            query_variables,
            integer_variables: Vec::new(),
            pattern: OnceLock::new(),
        };
        // Repeated or adjacent variables make matching ambiguous.
        let unique_count = template.variables().collect::<HashSet<_>>().len();
        if unique_count < template.variables().count() || path.contains("}{") {
            return Err(format!(
                "{uri:?} repeats a variable, or has adjacent variables without a separator"
            ));
        }
        Ok(template)
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        let path_variables = self.variables.iter().map(|variable| &variable.name);
        path_variables.chain(&self.query_variables).map(String::as_str)
    }

    /// Such a variable's digits are extracted as a number, so that the arguments need no repair.
    pub fn mark_integer_variables(&mut self, is_integer: impl Fn(&str) -> bool) {
        let names = self.variables().filter(|name| is_integer(name));
        self.integer_variables = names.map(str::to_owned).collect();
    }

    /// A sort key: fixed URIs first, then templates by descending length of their literal text. Of
    /// two that differ only in their normalization, the one that is written in normal form is first.
    pub fn get_match_priority(&self) -> impl Ord + use<> {
        let prefix_length = self.normalized_prefix.as_ref().unwrap_or(&self.prefix).len();
        let suffix_length: usize = self.variables.iter().map(|v| v.suffix.len()).sum();
        (
            !self.variables.is_empty(),
            Reverse(prefix_length + suffix_length),
            self.variables.iter().any(|v| v.reserved),
            !self.query_variables.is_empty(),
            self.normalized_prefix.is_some(),
        )
    }

    /// The values of the variables in `uri`, as a JSON object.
    pub fn extract_arguments(&self, uri: &str) -> Option<String> {
        let (_, rest) =
            uri.split_once(':').filter(|(scheme, _)| scheme.eq_ignore_ascii_case(&self.scheme))?;
        let rest = to_canonical_encoding(rest);
        let split = rest.split_once('?').filter(|_| !self.query_variables.is_empty());
        let (path, query) = split.unwrap_or((&rest, ""));
        // `normalized_prefix` may be an extension of `prefix`, so it is tried first.
        let path = (self.normalized_prefix.iter().chain([&self.prefix]))
            .find_map(|prefix| path.strip_prefix(prefix))?;
        let mut arguments = Vec::new();
        if !self.variables.is_empty() {
            let captures =
                self.pattern.get_or_init(|| self.compile_pattern()).as_ref()?.captures(path)?;
            let is_file_root = self.scheme == "file" && self.prefix == "//";
            for (variable, raw) in self.variables.iter().zip(captures.iter().skip(1)) {
                let allow_absolute = is_file_root && arguments.is_empty() && variable.reserved;
                arguments.push((&variable.name, decode_value(raw?.as_str(), allow_absolute)?));
            }
        } else if !path.is_empty() {
            return None;
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, raw) = pair.split_once('=').filter(|(_, raw)| !raw.contains('#'))?;
            let name = self.query_variables.iter().find(|variable| *variable == name)?;
            if arguments.iter().any(|(earlier, _)| *earlier == name) {
                return None;
            }
            arguments.push((name, decode_value(raw, false)?));
        }
        let arguments = arguments.into_iter().map(|(name, text)| {
            let is_integer = self.integer_variables.contains(name) && !text.starts_with(['0', '+']);
            let integer = text.parse().ok().filter(|_| is_integer);
            (name, integer.map_or(Argument::Text(text), Argument::Integer))
        });
        let mut json = Vec::with_capacity(128);
        serde_json::Serializer::new(&mut json).collect_map(arguments).ok()?;
        String::from_utf8(json).ok()
    }

    fn compile_pattern(&self) -> Option<Regex> {
        let groups = self.variables.iter().map(|variable| {
            let group = if variable.reserved { "(.+)" } else { "([^/?#]+)" };
            format!("{group}{}", regex::escape(&variable.suffix))
        });
        Regex::new(&format!("^{}$", groups.collect::<String>())).ok()
    }
}

fn decode_value(raw: &str, allow_absolute: bool) -> Option<Cow<'_, str>> {
    let value = percent_decode_str(raw).decode_utf8().ok()?;
    (!is_path_traversal(&value, allow_absolute)).then_some(value)
}

/// Percent-encodes `UNSAFE_CHARACTERS`, and writes each escape in upper case. The decoded text is
/// unchanged.
fn to_canonical_encoding(text: &str) -> Cow<'_, str> {
    let mut encoded = Cow::from(utf8_percent_encode(text, UNSAFE_CHARACTERS));
    let mut start = 0;
    while let Some(offset) = encoded[start..].find('%') {
        start += offset + 1;
        let digits = start..start + 2;
        if encoded.get(digits.clone()).is_some_and(|it| it.bytes().all(|b| b.is_ascii_hexdigit())) {
            encoded.to_mut()[digits].make_ascii_uppercase();
        }
    }
    encoded
}

/// URL parsers write the host in lower case. For the web's schemes, they also drop the default port
/// and replace an empty path with `/`. Returns `None` if `prefix` stays the same.
fn normalize_authority(scheme: &str, prefix: &str, is_whole_path: bool) -> Option<String> {
    let rest = prefix.strip_prefix("//")?;
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let (user, mut host) = authority.split_at(authority.rfind('@').map_or(0, |index| index + 1));
    let default_port = match &*scheme.to_ascii_lowercase() {
        "http" | "ws" => Some(":80"),
        "https" | "wss" => Some(":443"),
        _ => None,
    };
    let mut root = "";
    if let Some(port) = default_port.filter(|_| is_whole_path || !path.is_empty()) {
        host = host.strip_suffix(port).unwrap_or(host);
        root = if path.starts_with('/') { "" } else { "/" };
    }
    let normalized =
        format!("//{user}{}{root}{path}", to_canonical_encoding(&host.to_ascii_lowercase()));
    (normalized != prefix).then_some(normalized)
}

/// Normalizes `uri` like a file path: percent-decoded, and without empty or `.` segments.
pub(super) fn normalize_uri(uri: &str) -> String {
    const ENCODED_CHARACTERS: &AsciiSet = &CONTROLS.add(b'%').add(b'?').add(b'#');
    let decoded = percent_decode_str(uri).decode_utf8_lossy().replace('\\', "/");
    let encoded = utf8_percent_encode(&decoded, ENCODED_CHARACTERS).to_string();
    let (head, path) = encoded.split_at(encoded.find("://").map_or(0, |index| index + "://".len()));
    let segments: Vec<_> =
        path.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
    [head, if path.starts_with('/') { "/" } else { "" }, &segments.join("/")].concat()
}

/// Whether `directory.join(value)`, the usual way to locate a file resource, could leave `directory`.
fn is_path_traversal(value: &str, allow_absolute: bool) -> bool {
    const SEPARATORS: [char; 2] = ['/', '\\'];
    // On Windows, joining `C:x` also replaces the base directory.
    let has_drive = matches!(Path::new(value).components().next(), Some(Component::Prefix(_)));
    value.split(SEPARATORS).any(|segment| segment == "..")
        || ((has_drive || value.starts_with(SEPARATORS)) && !allow_absolute)
}
