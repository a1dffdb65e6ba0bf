//! What the tests of every agent share.

use pitlane_core::reading::Reading;
use serde_json::Value;

use crate::agent::Archive;
use crate::log::Reader;

/// Reads `records` as the lines of a log.
pub fn read(agent: &dyn Archive, records: &[Value]) -> Reading {
    read_chunks(agent, &[&as_lines(records)])
}

pub fn assert_any_chunking_reads_the_same(agent: &dyn Archive, records: &[Value]) {
    let bytes = as_lines(records);
    let whole = read(agent, records);
    assert!(
        whole.context_tokens.is_some() && whole.tool_calls > 0,
        "the log is too plain to show anything"
    );
    for seed in 0..100 {
        let chunks = split_at_random(&bytes, seed);
        assert_eq!(read_chunks(agent, &chunks), whole, "seed {seed}");
    }
}

fn read_chunks(agent: &dyn Archive, chunks: &[&[u8]]) -> Reading {
    let mut reader = Reader::new(agent.parser());
    let mut reading = Reading::default();
    for chunk in chunks {
        reader.push(chunk, &mut reading);
    }
    reading.skipped_lines = reader.skipped_lines;
    reading
}

fn as_lines(records: &[Value]) -> Vec<u8> {
    records
        .iter()
        .flat_map(|record| format!("{record}\n").into_bytes())
        .collect()
}

fn split_at_random(mut bytes: &[u8], seed: u64) -> Vec<&[u8]> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut chunks = Vec::new();
    while !bytes.is_empty() {
        let length = rng.usize(1..200).min(bytes.len());
        chunks.push(&bytes[..length]);
        bytes = &bytes[length..];
    }
    chunks
}
