//! What the tests of every adapter share.

use serde_json::Value;

use super::Adapter;
use crate::log::{Reader, Reading};

fn read_chunks<'a>(adapter: &dyn Adapter, chunks: impl IntoIterator<Item = &'a [u8]>) -> Reading {
    let (mut reader, mut reading) = (Reader::new(adapter.parser()()), Reading::default());
    chunks
        .into_iter()
        .for_each(|chunk| reader.push(chunk, &mut reading));
    reading.skipped_lines = reader.skipped_lines;
    reading
}

fn as_lines(records: &[Value]) -> Vec<u8> {
    records
        .iter()
        .flat_map(|record| format!("{record}\n").into_bytes())
        .collect()
}

pub fn read(adapter: &dyn Adapter, records: &[Value]) -> Reading {
    read_chunks(adapter, [as_lines(records).as_slice()])
}

pub fn assert_any_chunking_reads_the_same(adapter: &dyn Adapter, records: &[Value]) {
    let (bytes, whole) = (as_lines(records), read(adapter, records));
    assert!(
        whole.context_tokens.is_some() && whole.tool_calls > 0,
        "the log is too plain to show anything"
    );
    for seed in 0..100 {
        let (mut rng, mut rest) = (fastrand::Rng::with_seed(seed), bytes.as_slice());
        let chunks = std::iter::from_fn(|| {
            rest.split_off(..rng.usize(1..200).min(rest.len()))
                .filter(|chunk| !chunk.is_empty())
        });
        assert_eq!(read_chunks(adapter, chunks), whole, "seed {seed}");
    }
}
