//! Samples the CPU, memory and connections of chosen processes, on a thread of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pitlane_core::process::{Cadence, ProcessId, Vitals};

use super::footprint::{ByteCounts, Connection, Footprint};
use super::os;
use crate::latest::LatestByKey;

/// A quiet process is sampled once in this many intervals.
const QUIET_INTERVALS: u32 = 30;
/// The second sample of a turn comes this soon, to see its connection open.
const SECOND_SAMPLE_AFTER: Duration = Duration::from_millis(300);
/// CPU time moves in ticks of 10 ms, so a rate over less than this is noise.
const SHORTEST_SPAN: Duration = Duration::from_millis(200);
/// Samples that are due within this of each other are taken together.
const BATCH_WINDOW: Duration = Duration::from_millis(90);

/// A handle on the sampling thread.
pub struct VitalsSampler {
    cadence_changes: Arc<CadenceChanges>,
}

/// The new cadence of each process, where `None` stops its sampling.
type CadenceChanges = LatestByKey<ProcessId, Option<Cadence>>;

struct SampledProcess {
    cadence: Cadence,
    due: Instant,
    /// The next sample is the first since the process turned busy.
    is_starting: bool,
    last: Option<Counters>,
    cache: os::SampleCache,
}

/// The running totals of a process at one sample.
struct Counters {
    at: Instant,
    cpu_ms: u64,
    connections: Option<Vec<Connection>>,
    counts_bytes: bool,
}

impl VitalsSampler {
    /// `interval` gives the time between two samples of a busy process.
    pub fn start(
        interval: impl Fn() -> Duration + Send + 'static,
        report: impl FnMut(Vec<(ProcessId, Vitals)>) + Send + 'static,
    ) -> Self {
        let cadence_changes = CadenceChanges::new();
        let sampler = Self {
            cadence_changes: Arc::clone(&cadence_changes),
        };
        std::thread::spawn(move || run(&cadence_changes, interval, report));
        sampler
    }

    /// `None` stops the sampling of a process.
    pub fn set(&self, process: ProcessId, cadence: Option<Cadence>) {
        self.cadence_changes.set(process, cadence);
    }
}

fn run(
    cadence_changes: &CadenceChanges,
    interval: impl Fn() -> Duration,
    mut report: impl FnMut(Vec<(ProcessId, Vitals)>),
) {
    let mut processes: HashMap<ProcessId, SampledProcess> = HashMap::new();
    let epoch = Instant::now();
    loop {
        let next_due = processes.values().map(|process| process.due).min();
        for (id, cadence) in cadence_changes.take(next_due) {
            let previous = processes.remove(&id);
            if let Some(cadence) = cadence {
                processes.insert(id, SampledProcess::new(cadence, previous));
            }
        }
        let now = Instant::now();
        if processes.values().any(|process| process.due <= now) {
            report(sample_due(&mut processes, epoch, interval()));
        }
    }
}

/// Samples the processes that are due, and schedules their next samples.
fn sample_due(
    processes: &mut HashMap<ProcessId, SampledProcess>,
    epoch: Instant,
    interval: Duration,
) -> Vec<(ProcessId, Vitals)> {
    let now = Instant::now();
    let mut due: Vec<_> = processes
        .iter_mut()
        .filter(|(_, process)| process.due <= now + BATCH_WINDOW)
        .collect();
    let mut caches: Vec<_> = due
        .iter_mut()
        .map(|(id, process)| (id.pid, &mut process.cache))
        .collect();
    let footprints = os::footprints(&mut caches);

    let mut samples = Vec::new();
    for ((&id, process), footprint) in due.into_iter().zip(footprints) {
        process.schedule_next(now, epoch, interval);
        if let Some(footprint) = footprint {
            let vitals = process.record(footprint, now);
            samples.push((id, vitals));
        }
    }
    samples
}

/// The first time after `earliest` that is a whole number of periods after `epoch`. Processes share
/// these times, so that many of them cost one wake-up and one socket table.
fn next_shared_time(earliest: Instant, epoch: Instant, period: Duration) -> Instant {
    let whole_periods = (earliest - epoch).as_millis() / period.as_millis().max(1);
    let periods = u32::try_from(whole_periods + 1).unwrap_or(u32::MAX);
    epoch + period * periods
}

/// The earliest that a sample may be due after one at `last_at`. It leaves room for the sample to
/// be taken early, in a batch.
fn earliest_due_after(last_at: Instant) -> Instant {
    last_at + SHORTEST_SPAN + BATCH_WINDOW
}

impl SampledProcess {
    fn new(cadence: Cadence, previous: Option<Self>) -> Self {
        let (last, cache) = previous.map(|it| (it.last, it.cache)).unwrap_or_default();
        let due = match &last {
            Some(last) => earliest_due_after(last.at),
            None => Instant::now(),
        };
        Self {
            cadence,
            due,
            is_starting: cadence == Cadence::Busy,
            last,
            cache,
        }
    }

    fn schedule_next(&mut self, now: Instant, epoch: Instant, interval: Duration) {
        if self.is_starting {
            self.is_starting = false;
            self.due = now + SECOND_SAMPLE_AFTER;
            return;
        }
        let period = match self.cadence {
            Cadence::Busy => interval,
            Cadence::Quiet => interval * QUIET_INTERVALS,
        };
        self.due = next_shared_time(earliest_due_after(now), epoch, period);
    }

    /// Keeps a sample's counters, and returns the vitals since the sample before it.
    fn record(&mut self, footprint: Footprint, now: Instant) -> Vitals {
        let counters = Counters {
            at: now,
            cpu_ms: footprint.cpu_ms,
            connections: footprint.connections,
            counts_bytes: footprint.counts_bytes,
        };
        let mut vitals = Vitals {
            memory_bytes: Some(footprint.memory_bytes),
            sockets: counters.connection_count(),
            is_suspended: footprint.is_suspended,
            ..Vitals::default()
        };
        if let Some(last) = &self.last {
            vitals.span_ms = pitlane_core::time::span(now - last.at).max(1);
            let cpu_ms = counters.cpu_ms.saturating_sub(last.cpu_ms);
            vitals.cpu_percent = Some(cpu_ms as f32 * 100.0 / vitals.span_ms as f32);
            vitals.traffic = counters.traffic_since(last);
        }
        self.last = Some(counters);
        vitals
    }
}

impl Counters {
    fn connection_count(&self) -> Option<u32> {
        let connections = self.connections.as_ref()?;
        Some(connections.len() as u32)
    }

    /// The bytes received and sent since `last`, if every connection's bytes are counted.
    fn traffic_since(&self, last: &Self) -> Option<(u64, u64)> {
        if !self.counts_bytes || !last.counts_bytes {
            return None;
        }
        let mut total_received = 0;
        let mut total_sent = 0;
        // Each socket is compared with itself, so that one that closes cannot turn the sum
        // negative.
        for connection in self.connections.as_ref()? {
            let bytes = connection.bytes?;
            let before = last.bytes_of(connection.id).unwrap_or_default();
            total_received += bytes.received.saturating_sub(before.received);
            total_sent += bytes.sent.saturating_sub(before.sent);
        }
        Some((total_received, total_sent))
    }

    fn bytes_of(&self, connection_id: u64) -> Option<ByteCounts> {
        let connections = self.connections.as_ref()?;
        let connection = connections
            .iter()
            .find(|connection| connection.id == connection_id)?;
        connection.bytes
    }
}
