//! Interleaved rounds, so that a change in the machine's speed affects all servers equally.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::{
    cases::{Case, Participant},
    client::Client,
    server::{Cores, Memory, Server},
};

pub struct Outcome<'a> {
    pub case: &'a Case,
    pub measurements: Vec<Measurement<'a>>,
}

/// The medians of a participant's rounds. Times are in µs.
pub struct Measurement<'a> {
    pub participant: &'a Participant,
    pub cpu: f64,
    pub throughput: f64,
    pub latency: f64,
    pub p99: f64,
    pub memory: Option<Memory>,
    rounds: Vec<Round>,
}

#[derive(Default)]
pub struct Round {
    cpu: Duration,
    elapsed: Duration,
    latencies: Vec<Duration>,
    memory: Option<Memory>,
}

pub fn measure_case(
    case: &Case,
    cores: Cores,
    rounds: u16,
    round_duration: Duration,
) -> Result<Outcome<'_>> {
    let mut runners: Vec<_> = case
        .participants
        .iter()
        .map(|participant| Runner { participant, client: None, rounds: Vec::new() })
        .collect();
    for _ in 0..rounds {
        for runner in &mut runners {
            let Participant { label, program, load, .. } = runner.participant;
            let round = if load.cold {
                runner.run_cold_round(cores, round_duration)
            } else {
                runner.run_warm_round(cores, round_duration)
            };
            runner.rounds.push(round.with_context(|| {
                format!("{label}, whose log is {}", program.get_log_path().display())
            })?);
        }
    }
    Ok(Outcome { case, measurements: runners.into_iter().map(Runner::summarize_rounds).collect() })
}

struct Runner<'a> {
    participant: &'a Participant,
    client: Option<Client<'a>>,
    rounds: Vec<Round>,
}

impl<'a> Runner<'a> {
    fn run_warm_round(&mut self, cores: Cores, round_duration: Duration) -> Result<Round> {
        let client = if let Some(client) = &mut self.client {
            client
        } else {
            let client = self.client.insert(Client::start(self.participant, cores)?);
            // Node's JIT compiler needs a longer warm-up.
            let millis =
                if self.participant.program.server == Server::Typescript { 2000 } else { 50 };
            client.send_requests_until(Instant::now())?;
            client.send_requests_until(Instant::now() + Duration::from_millis(millis))?;
            client
        };
        let (cpu_before, start) = (client.process.read_cpu_time()?, Instant::now());
        let latencies = client.send_requests_until(start + round_duration)?;
        let (elapsed, cpu) =
            (start.elapsed(), client.process.read_cpu_time()?.saturating_sub(cpu_before));
        Ok(Round { cpu, elapsed, latencies, memory: client.process.read_memory_usage() })
    }

    /// Each latency runs from the start of a process to its response, the handshake included.
    fn run_cold_round(&self, cores: Cores, round_duration: Duration) -> Result<Round> {
        let mut round = Round::default();
        while round.latencies.is_empty() || round.elapsed < round_duration {
            let start = Instant::now();
            let mut client = Client::start(self.participant, cores)?;
            let latency = start.elapsed() + client.send_requests_until(start)?[0];
            round.latencies.push(latency);
            round.elapsed += latency;
            round.cpu += client.process.read_cpu_time()?;
            round.memory = client.process.read_memory_usage();
        }
        Ok(round)
    }

    fn summarize_rounds(self) -> Measurement<'a> {
        let median = |figure: Figure| compute_percentile(self.rounds.iter().map(figure), 50);
        Measurement {
            participant: self.participant,
            cpu: median(Round::compute_cpu),
            throughput: median(Round::compute_throughput),
            latency: median(Round::compute_latency),
            p99: median(|round| {
                compute_percentile(round.latencies.iter().map(to_microseconds), 99)
            }),
            memory: self.rounds.last().and_then(|round| round.memory),
            rounds: self.rounds,
        }
    }
}

pub type Figure = fn(&Round) -> f64;

#[expect(clippy::cast_precision_loss, reason = "a round has far fewer than 2^52 requests")]
impl Round {
    pub fn compute_cpu(&self) -> f64 {
        to_microseconds(&self.cpu) / self.latencies.len() as f64
    }

    pub fn compute_throughput(&self) -> f64 {
        self.latencies.len() as f64 / self.elapsed.as_secs_f64()
    }

    pub fn compute_latency(&self) -> f64 {
        compute_percentile(self.latencies.iter().map(to_microseconds), 50)
    }

    pub fn get_peak_memory(&self) -> f64 {
        self.memory.map_or(f64::NAN, |memory| memory.peak_resident)
    }
}

impl Measurement<'_> {
    /// The median of the ratios within each round. The machine's speed changes less within a round
    /// than between the two rounds that the medians may come from.
    pub fn compute_ratio(&self, other: &Measurement, figure: Figure) -> f64 {
        let pairs = self.rounds.iter().zip(&other.rounds);
        compute_percentile(pairs.map(|(own, other)| figure(own) / figure(other)), 50)
    }
}

pub fn to_microseconds(time: &Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

pub fn compute_percentile(values: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut values = Vec::from_iter(values);
    let rank = values.len() * percent / 100;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}
