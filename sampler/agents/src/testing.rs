//! What the tests of every adapter share.

use serde_json::Value;

use super::Adapter;
use crate::log::{Reader, Reading};

/// Reads `records` as the lines of a log.
pub fn read(adapter: &dyn Adapter, records: &[Value]) -> Reading {
    read_chunks(adapter, &[&as_lines(records)])
}

pub fn assert_any_chunking_reads_the_same(adapter: &dyn Adapter, records: &[Value]) {
    let bytes = as_lines(records);
    let whole = read(adapter, records);
    assert!(
        whole.context_tokens.is_some() && whole.tool_calls > 0,
        "the log is too plain to show anything"
    );
    for seed in 0..100 {
        let chunks = split_at_random(&bytes, seed);
        assert_eq!(read_chunks(adapter, &chunks), whole, "seed {seed}");
    }
}

fn read_chunks(adapter: &dyn Adapter, chunks: &[&[u8]]) -> Reading {
    let new_parser = adapter.parser();
    let mut reader = Reader::new(new_parser());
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
