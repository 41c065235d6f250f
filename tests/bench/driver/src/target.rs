//! The targets, and whether an outcome meets them.

use crate::{
    measure::{Figure, Measurement, Outcome, Round},
    server::Server,
};

#[derive(Clone, Copy)]
pub enum Metric {
    Cpu,
    Throughput,
    Latency,
    PeakMemory,
}

impl Metric {
    fn get_figure(self) -> Figure {
        match self {
            Self::PeakMemory => Round::get_peak_memory,
            Self::Cpu => Round::compute_cpu,
            Self::Throughput => Round::compute_throughput,
            Self::Latency => Round::compute_latency,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Cpu => "CPU",
            Self::Throughput => "throughput",
            Self::Latency => "latency",
            Self::PeakMemory => "peak memory",
        }
    }
}

/// Ratios are to the best peer in the case.
#[derive(Clone, Copy)]
pub enum Target {
    HalfOrNearBare,
    CpuTimesBare(f64),
    AtMost(Metric, f64),
    AtLeast(Metric, f64),
    ResidentMegabytes(f64),
}

pub struct TargetResult {
    pub measured: String,
    pub target: String,
    pub is_met: bool,
}

impl TargetResult {
    pub fn format_status(&self) -> &'static str {
        if self.is_met { "met" } else { "**missed**" }
    }
}

impl Target {
    /// Returns `None` if a filter excluded a server that the target compares.
    pub fn evaluate(self, outcome: &Outcome) -> Option<TargetResult> {
        let subject = outcome.find_subject()?;
        let compare = |metric: Metric, other: &Measurement| {
            let ratio = subject.compute_ratio(other, metric.get_figure());
            (ratio, format!("{ratio:.2}× the {} of {}", metric.name(), other.participant.label))
        };
        Some(match self {
            Self::HalfOrNearBare => {
                let (to_peer, measured) = compare(Metric::Cpu, outcome.find_best_peer()?);
                let (to_bare, _) = compare(Metric::Cpu, outcome.find_bare_server()?);
                TargetResult {
                    measured: format!("{measured}, {to_bare:.2}× bare"),
                    target: "≤ 0.5×, or ≤ 1.25× bare".into(),
                    is_met: to_peer <= 0.5 || to_bare <= 1.25,
                }
            }
            Self::CpuTimesBare(limit) => {
                let (ratio, measured) = compare(Metric::Cpu, outcome.find_bare_server()?);
                TargetResult { measured, target: format!("≤ {limit}×"), is_met: ratio <= limit }
            }
            Self::AtMost(metric, limit) => {
                let (ratio, measured) = compare(metric, outcome.find_best_peer()?);
                TargetResult { measured, target: format!("≤ {limit}×"), is_met: ratio <= limit }
            }
            Self::AtLeast(metric, limit) => {
                let (ratio, measured) = compare(metric, outcome.find_best_peer()?);
                TargetResult { measured, target: format!("≥ {limit}×"), is_met: ratio >= limit }
            }
            Self::ResidentMegabytes(limit) => {
                let used = subject.memory?.peak_resident;
                TargetResult {
                    measured: format!("{used:.1} MB resident"),
                    target: format!("≤ {limit} MB"),
                    is_met: used <= limit,
                }
            }
        })
    }
}

impl Outcome<'_> {
    pub fn find_subject(&self) -> Option<&Measurement<'_>> {
        self.measurements.iter().find(|measurement| measurement.participant.is_subject)
    }

    pub fn find_bare_server(&self) -> Option<&Measurement<'_>> {
        self.measurements
            .iter()
            .find(|measurement| measurement.participant.program.server == Server::Bare)
    }

    /// Returns the baseline that uses the least CPU, other than the bare server.
    pub fn find_best_peer(&self) -> Option<&Measurement<'_>> {
        let is_peer = |measurement: &&Measurement| {
            !measurement.participant.is_subject
                && measurement.participant.program.server != Server::Bare
        };
        self.measurements.iter().filter(is_peer).min_by(|a, b| a.cpu.total_cmp(&b.cpu))
    }
}
