//! Samples the CPU, memory and connections of chosen processes, on a thread of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pitlane_shared::Millis;

use super::{Connection, Footprint, ProcessId, os};
use crate::clock;
use crate::orders::Orders;
use crate::settings::LiveSettings;

/// A quiet process is sampled once in so many intervals.
const QUIET_INTERVALS: u32 = 30;
/// The second sample of a turn comes this soon, to see its connection open.
const SECOND_SAMPLE: Duration = Duration::from_millis(300);
/// CPU time moves in ticks of 10 ms, so a rate over less than this is noise.
const SHORTEST_SPAN: Duration = Duration::from_millis(200);
/// Samples that are due within this of each other are taken together.
const GATHER: Duration = Duration::from_millis(90);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cadence {
    Quiet,
    Busy,
}

/// A process over the time since its last sample.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Vitals {
    pub span_ms: Millis,
    /// 100 is one core.
    pub cpu_percent: Option<f32>,
    pub memory_bytes: Option<u64>,
    pub sockets: Option<u32>,
    /// Bytes received and sent.
    pub traffic: Option<(u64, u64)>,
}

/// A handle on the sampling thread.
pub struct VitalsSampler(Arc<Orders<ProcessId, Option<Cadence>>>);

struct Subject {
    cadence: Cadence,
    due: Instant,
    is_starting: bool,
    last: Option<Counters>,
    gauge: os::Gauge,
}

struct Counters {
    at: Instant,
    cpu_ms: u64,
    connections: Option<Vec<Connection>>,
}

impl VitalsSampler {
    pub fn start(
        settings: LiveSettings,
        report: impl FnMut(Vec<(ProcessId, Vitals)>) + Send + 'static,
    ) -> Self {
        let orders = Orders::new();
        let sampler = Self(orders.clone());
        std::thread::spawn(move || run(&orders, &settings, report));
        sampler
    }

    /// `None` stops the sampling of a process.
    pub fn set(&self, process: ProcessId, cadence: Option<Cadence>) {
        self.0.give(process, cadence);
    }
}

fn run(
    orders: &Orders<ProcessId, Option<Cadence>>,
    settings: &LiveSettings,
    mut report: impl FnMut(Vec<(ProcessId, Vitals)>),
) {
    let mut subjects: HashMap<ProcessId, Subject> = HashMap::new();
    let epoch = Instant::now();
    loop {
        for (process, cadence) in orders.take(subjects.values().map(|subject| subject.due).min()) {
            let last = subjects.remove(&process).and_then(|subject| subject.last);
            let Some(cadence) = cadence else { continue };
            let due = last
                .as_ref()
                .map_or_else(Instant::now, |last| last.at + SHORTEST_SPAN + GATHER);
            subjects.insert(
                process,
                Subject {
                    cadence,
                    due,
                    is_starting: cadence == Cadence::Busy,
                    last,
                    gauge: Default::default(),
                },
            );
        }
        let now = Instant::now();
        if subjects.values().any(|subject| subject.due <= now) {
            let interval = settings.borrow().monitor.process_poll_interval;
            report(sample_due(&mut subjects, epoch, interval));
        }
    }
}

fn sample_due(
    subjects: &mut HashMap<ProcessId, Subject>,
    epoch: Instant,
    interval: Duration,
) -> Vec<(ProcessId, Vitals)> {
    let now = Instant::now();
    let mut due: Vec<_> = subjects
        .iter_mut()
        .filter(|(_, subject)| subject.due <= now + GATHER)
        .collect();
    let mut gauges: Vec<_> = due
        .iter_mut()
        .map(|(process, subject)| (process.pid, &mut subject.gauge))
        .collect();
    let (footprints, mut samples) = (os::footprints(&mut gauges), Vec::new());
    for ((&process, subject), footprint) in due.into_iter().zip(footprints) {
        let period = if subject.cadence == Cadence::Busy {
            interval
        } else {
            interval * QUIET_INTERVALS
        };
        // On a shared beat, so that many processes cost one wake-up and one socket table.
        let beats =
            (now + SHORTEST_SPAN + GATHER - epoch).as_millis() / period.as_millis().max(1) + 1;
        let beat = epoch + period * u32::try_from(beats).unwrap_or(u32::MAX);
        subject.due = if std::mem::take(&mut subject.is_starting) {
            now + SECOND_SAMPLE
        } else {
            beat
        };
        let Some(Footprint {
            cpu_ms,
            memory_bytes,
            connections,
        }) = footprint
        else {
            continue;
        };
        let counters = Counters {
            at: now,
            cpu_ms,
            connections,
        };
        samples.push((
            process,
            Vitals {
                memory_bytes: Some(memory_bytes),
                ..counters.since(subject.last.as_ref())
            },
        ));
        subject.last = Some(counters);
    }
    samples
}

impl Counters {
    fn since(&self, last: Option<&Self>) -> Vitals {
        let sockets = self
            .connections
            .as_ref()
            .map(|connections| connections.len() as u32);
        let Some(last) = last else {
            return Vitals {
                sockets,
                ..Vitals::default()
            };
        };
        let span_ms = clock::span(self.at - last.at).max(1);
        // Socket by socket, so that one that closes does not turn the sum negative.
        let gained = |(received, sent): (u64, u64), connection: &Connection| {
            let earlier = last
                .connections
                .iter()
                .flatten()
                .find(|earlier| earlier.id == connection.id);
            let (before, now) = (
                earlier
                    .and_then(|earlier| earlier.bytes)
                    .unwrap_or_default(),
                connection.bytes?,
            );
            Some((
                received + now.0.saturating_sub(before.0),
                sent + now.1.saturating_sub(before.1),
            ))
        };
        let counted = self
            .connections
            .as_ref()
            .filter(|_| cfg!(target_os = "linux"));
        Vitals {
            span_ms,
            cpu_percent: Some(
                self.cpu_ms.saturating_sub(last.cpu_ms) as f32 * 100.0 / span_ms as f32,
            ),
            memory_bytes: None,
            sockets,
            traffic: counted.and_then(|connections| connections.iter().try_fold((0, 0), gained)),
        }
    }
}
