//! Reads what a file has gained, and notices when it is no longer the same file. It knows only bytes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use crate::files::Stamp;

const CHUNK_BYTES: u64 = 64 << 10;
/// So many bytes before the offset are compared at each read: a file that was rewritten and has
/// already grown past the offset looks just like an append otherwise.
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
    anchor: Vec<u8>,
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

    /// Hands on at most `budget` new bytes, and none at or past `limit`. The file is not held open,
    /// so its owner can always delete it.
    pub fn read(
        &mut self,
        path: &Path,
        limit: u64,
        budget: u64,
        mut take: impl FnMut(&[u8]),
    ) -> io::Result<Tailed> {
        let metadata = path.metadata()?;
        let stamp = Stamp::from(&metadata);
        if self.finished == Some(stamp) {
            return Ok(Tailed::All);
        }
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if stamp.len < self.offset || *self.inode.get_or_insert(stamp.inode) != stamp.inode {
            return Ok(Tailed::Replaced);
        }
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(self.offset - self.anchor.len() as u64))?;
        let end = stamp.len.min(limit).max(self.offset);
        let stop = end.min(self.offset.saturating_add(budget));
        let mut buffer =
            vec![0; self.anchor.len() + (stop - self.offset).min(CHUNK_BYTES) as usize];
        let mut overlap = self.anchor.len();
        loop {
            let wanted = (stop - self.offset).min(CHUNK_BYTES) as usize;
            let bytes = &mut buffer[..overlap + wanted];
            match file.read_exact(bytes) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    return Ok(Tailed::Replaced);
                }
                result => result?,
            }
            if bytes[..overlap] != self.anchor[..overlap] {
                return Ok(Tailed::Replaced);
            }
            let fresh = &bytes[std::mem::take(&mut overlap)..];
            take(fresh);
            self.offset += fresh.len() as u64;
            self.anchor
                .extend_from_slice(&fresh[fresh.len().saturating_sub(ANCHOR_BYTES)..]);
            self.anchor
                .drain(..self.anchor.len().saturating_sub(ANCHOR_BYTES));
            if self.offset == stop {
                break;
            }
        }
        self.finished = (self.offset == stamp.len).then_some(stamp);
        Ok(if self.offset == end {
            Tailed::All
        } else {
            Tailed::More
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn random_appends_rewrites_and_replacements_are_followed() {
        let folder = tempfile::tempdir().unwrap();
        let (path, spare) = (folder.path().join("log"), folder.path().join("spare"));
        for seed in 0..30 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut tail, mut copy) = (Tail::default(), Vec::new());
            std::fs::write(&path, b"").unwrap();
            for _ in 0..30 {
                let bytes: Vec<u8> = (0..rng.usize(8..600)).map(|_| rng.u8(..)).collect();
                match rng.u8(..6) {
                    0 => std::fs::write(&path, bytes).unwrap(),
                    1 => std::fs::write(&spare, bytes)
                        .and_then(|()| std::fs::rename(&spare, &path))
                        .unwrap(),
                    _ => File::options()
                        .append(true)
                        .open(&path)
                        .unwrap()
                        .write_all(&bytes)
                        .unwrap(),
                }
                loop {
                    match tail
                        .read(&path, u64::MAX, rng.u64(1..400), |bytes| {
                            copy.extend_from_slice(bytes)
                        })
                        .unwrap()
                    {
                        Tailed::All => break,
                        Tailed::More => {}
                        Tailed::Replaced => (tail, copy) = Default::default(),
                    }
                }
                assert_eq!(copy, std::fs::read(&path).unwrap(), "seed {seed}");
            }
        }
    }
}
