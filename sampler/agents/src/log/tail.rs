//! Reads what a file has gained, and notices when it is no longer the same file.
//! It knows only bytes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use crate::kit::files::Stamp;

const CHUNK_BYTES: u64 = 64 << 10;
/// This many bytes before the offset are compared at each read. Without that, a file that was
/// rewritten and has already grown past the offset would look as if it had been appended to.
const ANCHOR_BYTES: usize = 256;

#[derive(Debug, PartialEq, Eq)]
pub enum Tailed {
    /// Everything up to the end, or the limit, has been read.
    All,
    /// The budget ran out first.
    More,
    /// The file was truncated or replaced: start again with a new tail.
    Replaced,
}

#[derive(Default)]
pub struct Tail {
    offset: u64,
    /// The last bytes that were read, which end at `offset`.
    anchor: Vec<u8>,
    /// The file's inode at the first read.
    inode: Option<u64>,
    /// The file as it was when last read to its end.
    finished: Option<Stamp>,
}

impl Tail {
    pub fn at(offset: u64) -> Self {
        Self {
            offset,
            ..Self::default()
        }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Passes at most `budget` new bytes to `take`, and none at or past the offset `limit`.
    /// The file is not held open, so its owner can always delete it.
    pub fn read(
        &mut self,
        path: &Path,
        limit: u64,
        budget: u64,
        take: impl FnMut(&[u8]),
    ) -> io::Result<Tailed> {
        let metadata = path.metadata()?;
        let stamp = Stamp::from(&metadata);
        if self.finished == Some(stamp) {
            return Ok(Tailed::All);
        }
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if stamp.len < self.offset {
            return Ok(Tailed::Replaced);
        }
        let first_inode = *self.inode.get_or_insert(stamp.inode);
        if stamp.inode != first_inode {
            return Ok(Tailed::Replaced);
        }

        let end = stamp.len.min(limit).max(self.offset);
        let stop = end.min(self.offset.saturating_add(budget));
        if self.read_up_to(path, stop, take)? == Tailed::Replaced {
            return Ok(Tailed::Replaced);
        }
        self.finished = (self.offset == stamp.len).then_some(stamp);
        if self.offset == end {
            Ok(Tailed::All)
        } else {
            Ok(Tailed::More)
        }
    }

    /// Reads in chunks up to the offset `stop`, unless the file turns out to have been replaced.
    fn read_up_to(
        &mut self,
        path: &Path,
        stop: u64,
        mut take: impl FnMut(&[u8]),
    ) -> io::Result<Tailed> {
        // The first chunk starts early, so that the anchor is checked in the same read.
        let mut overlap = self.anchor.len();
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(self.offset - overlap as u64))?;
        let mut buffer = vec![0; overlap + self.next_chunk_len(stop)];
        loop {
            let chunk = &mut buffer[..overlap + self.next_chunk_len(stop)];
            match file.read_exact(chunk) {
                Ok(()) => {}
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    return Ok(Tailed::Replaced);
                }
                Err(error) => return Err(error),
            }
            let (old, new) = chunk.split_at(overlap);
            if old != &self.anchor[..overlap] {
                return Ok(Tailed::Replaced);
            }
            take(new);
            self.move_past(new);
            if self.offset == stop {
                return Ok(Tailed::All);
            }
            overlap = 0;
        }
    }

    fn next_chunk_len(&self, stop: u64) -> usize {
        (stop - self.offset).min(CHUNK_BYTES) as usize
    }

    fn move_past(&mut self, bytes: &[u8]) {
        self.offset += bytes.len() as u64;
        let last_bytes = &bytes[bytes.len().saturating_sub(ANCHOR_BYTES)..];
        self.anchor.extend_from_slice(last_bytes);
        let excess = self.anchor.len().saturating_sub(ANCHOR_BYTES);
        self.anchor.drain(..excess);
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// Rewrites the file, replaces it with `spare`, or appends to it.
    fn change_at_random(rng: &mut fastrand::Rng, path: &Path, spare: &Path) {
        let bytes: Vec<u8> = (0..rng.usize(8..600)).map(|_| rng.u8(..)).collect();
        match rng.u8(..6) {
            0 => std::fs::write(path, bytes).unwrap(),
            1 => {
                std::fs::write(spare, bytes).unwrap();
                std::fs::rename(spare, path).unwrap();
            }
            _ => {
                let mut file = File::options().append(true).open(path).unwrap();
                file.write_all(&bytes).unwrap();
            }
        }
    }

    #[test]
    fn random_appends_rewrites_and_replacements_are_followed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let spare = folder.path().join("spare");
        for seed in 0..30 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut tail = Tail::default();
            let mut copy = Vec::new();
            std::fs::write(&path, b"").unwrap();
            for _ in 0..30 {
                change_at_random(&mut rng, &path, &spare);
                loop {
                    let budget = rng.u64(1..400);
                    let take = |bytes: &[u8]| copy.extend_from_slice(bytes);
                    match tail.read(&path, u64::MAX, budget, take).unwrap() {
                        Tailed::All => break,
                        Tailed::More => {}
                        Tailed::Replaced => {
                            tail = Tail::default();
                            copy.clear();
                        }
                    }
                }
                assert_eq!(copy, std::fs::read(&path).unwrap(), "seed {seed}");
            }
        }
    }
}
