//! Counts and latency. Whatever callers send, each label has a bounded set of values.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use metrics::{Key, Label, Level, Metadata, SharedString};

use crate::{auth::Surface, sync::lock};

/// How many error codes that are built at run time get a label of their own.
const MAX_COMPUTED_CODES: usize = 64;

const MIN_SLOW_DURATION: Duration = Duration::from_millis(5);

static METADATA: Metadata = Metadata::new(module_path!(), Level::INFO, Some(module_path!()));

/// `ok`, `input_required`, `task`, `cancelled`, or an error code.
pub(crate) type OutcomeLabel = Cow<'static, str>;

/// The metrics of one procedure.
#[derive(Default)]
pub(crate) struct CallMetrics {
    /// Kept, since building a key copies and hashes its labels.
    keys: OnceLock<Box<Keys>>,
    is_slow: AtomicBool,
}

struct Keys {
    duration: Key,
    /// For the outcome `ok`, by surface.
    successes: [OnceLock<Key>; Surface::InProcess as usize + 1],
}

impl CallMetrics {
    /// Whether the procedure has been called, and is unlikely to block its thread.
    #[cfg(feature = "stdio")]
    pub fn is_known_as_fast(&self) -> bool {
        self.keys.get().is_some() && !self.is_slow.load(Ordering::Relaxed)
    }

    pub fn record_call(
        &self,
        procedure: &str,
        surface: Surface,
        outcome: &OutcomeLabel,
        duration: Duration,
    ) {
        // A fast call that failed may not have reached the fn.
        if outcome == "ok" || duration >= MIN_SLOW_DURATION {
            self.is_slow.store(duration >= MIN_SLOW_DURATION, Ordering::Relaxed);
        }
        let build_label = || Label::new("procedure", procedure.to_owned());
        let keys = self.keys.get_or_init(|| {
            let duration = Key::from_parts("omni_mcp_call_duration_seconds", vec![build_label()]);
            Box::new(Keys { duration, successes: Default::default() })
        });
        let build_count_key = || {
            let [surface, outcome] = build_labels(surface, outcome);
            Key::from_parts("omni_mcp_calls_total", vec![build_label(), surface, outcome])
        };
        let count_key = if outcome == "ok" {
            keys.successes[surface as usize].get_or_init(build_count_key)
        } else {
            &build_count_key()
        };
        metrics::with_recorder(|recorder| {
            recorder.register_histogram(&keys.duration, &METADATA).record(duration);
            recorder.register_counter(count_key, &METADATA).increment(1);
        });
    }
}

pub(crate) fn record_rejection(surface: Surface, outcome: &OutcomeLabel) {
    metrics::counter!("omni_mcp_refusals_total", Vec::from(build_labels(surface, outcome)))
        .increment(1);
}

pub(crate) fn record_overdue_write(procedure: &str) {
    metrics::counter!("omni_mcp_overdue_writes_total", "procedure" => procedure.to_owned())
        .increment(1);
}

fn build_labels(surface: Surface, outcome: &OutcomeLabel) -> [Label; 2] {
    [Label::new("surface", surface.as_str()), Label::new("outcome", limit_cardinality(outcome))]
}

fn limit_cardinality(outcome: &OutcomeLabel) -> SharedString {
    static SEEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let code = match outcome {
        Cow::Borrowed(literal) => return (*literal).into(),
        Cow::Owned(code) => code,
    };
    let mut seen = lock(&SEEN);
    if seen.len() < MAX_COMPUTED_CODES {
        seen.insert(code.clone());
    }
    if seen.contains(code) { code.clone().into() } else { "other".into() }
}
