//! A log of lines that its agent has packed with Zstandard.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use pitlane_core::event::Sink;
use ruzstd::decoding::StreamingDecoder;

use super::parser::Parser;
use super::reader::Reader;

/// A small file can unpack without end. No more than this is read of one.
const MAX_UNPACKED_BYTES: u64 = 2 << 30;
const CHUNK_BYTES: usize = 64 << 10;

pub fn is_packed(log: &Path) -> bool {
    log.extension().is_some_and(|extension| extension == "zst")
}

/// All that comes before any damage reaches `out`.
pub fn read_packed(log: &Path, parser: Box<dyn Parser>, out: &mut dyn Sink) -> io::Result<()> {
    let mut file = BufReader::new(File::open(log)?);
    let mut reader = Reader::new(parser);
    let mut chunk = vec![0; CHUNK_BYTES];
    let mut allowance = MAX_UNPACKED_BYTES;
    // A file that has been appended to holds several frames.
    while allowance > 0 && !file.fill_buf()?.is_empty() {
        let frame = StreamingDecoder::new(&mut file).map_err(io::Error::other)?;
        let mut frame = frame.take(allowance);
        loop {
            match frame.read(&mut chunk)? {
                0 => break,
                length => reader.push(&chunk[..length], out),
            }
        }
        allowance = frame.limit();
    }
    reader.finish(out);
    Ok(())
}
