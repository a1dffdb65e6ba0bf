//! What tells a stored call or turn from all others, and finds its copies.

use pitlane_shared::Millis;
use sha2::{Digest, Sha256};

pub const HOUR_MS: Millis = 3_600_000;
const HASH_BITS: u32 = 43;
const ONE_HOUR: i64 = 1 << HASH_BITS;
/// The hours of the year 2089 are the last that a key has room for.
pub const LAST_TIME: Millis = ((i64::MAX >> HASH_BITS) - 1) * HOUR_MS;

/// The hour that it is from, and then a hash of its id. One log's keys so lie together in an index.
/// With a hash alone, each commit of a large import would write most of that index again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowKey {
    pub key: i64,
    /// What format 1 keyed it by.
    pub old_id: i64,
    /// If not, an unrelated row may have the same `old_id`.
    pub is_old_id_unique: bool,
}

impl RowKey {
    /// `mark` is what tells it apart, where `id` does not.
    pub fn new(agent: &str, kind: &str, id: &str, mark: Option<&str>, at: Millis) -> Self {
        let old_id = hash(agent, kind, id);
        let hash = mark.map_or(old_id, |mark| hash(agent, kind, mark));
        Self {
            key: at.clamp(0, LAST_TIME) / HOUR_MS * ONE_HOUR + hash.rem_euclid(ONE_HOUR),
            old_id,
            is_old_id_unique: mark.is_none(),
        }
    }

    /// For the row that goes on with this one's turn.
    pub fn next(self, agent: &str) -> Self {
        let hour = self.key - self.key % ONE_HOUR;
        let hash_of_hash = hash(agent, "more", &(self.key % ONE_HOUR).to_string());
        Self {
            key: hour + hash_of_hash.rem_euclid(ONE_HOUR),
            old_id: hash(agent, "more", &self.old_id.to_string()),
            ..self
        }
    }

    /// The keys that a copy can have: a reply's lines can fall on both sides of an hour.
    pub fn of_copies(self) -> [i64; 3] {
        [self.key - ONE_HOUR, self.key, self.key + ONE_HOUR]
    }

    pub fn is_of_same_call(self, other: Self) -> bool {
        self.of_copies().contains(&other.key)
    }
}

/// The result is stored, so it must stay the same across versions.
fn hash(agent: &str, kind: &str, id: &str) -> i64 {
    let digest = Sha256::new()
        .chain_update(agent)
        .chain_update(kind)
        .chain_update(id)
        .finalize();
    i64::from_le_bytes(std::array::from_fn(|index| digest[index]))
}
