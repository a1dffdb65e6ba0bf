//! Waits for folders that do not exist, at a cost that does not grow with their number.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// A folder's time is coarse, so a second change this soon after the first may not move it.
const COARSEST_TIME: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct MissingFolders {
    missing: BTreeSet<PathBuf>,
    /// The nearest folder above each that does exist, and when that last changed. Most share one.
    above: BTreeMap<PathBuf, Option<SystemTime>>,
}

impl MissingFolders {
    /// Returns whether other folders are missing than before.
    pub fn look_for<'a>(&mut self, folders: impl Iterator<Item = &'a Path>) -> bool {
        let before = std::mem::take(self).missing;
        for folder in folders {
            // A link can come to lead somewhere with no change above it.
            let nearest = folder
                .ancestors()
                .find(|path| path.symlink_metadata().is_ok());
            let Some(above) = nearest.filter(|nearest| *nearest != folder) else {
                continue;
            };
            let is_settled =
                |time: &SystemTime| time.elapsed().is_ok_and(|age| age > COARSEST_TIME);
            self.above
                .insert(above.to_owned(), modified(above).filter(is_settled));
            self.missing.insert(folder.to_owned());
        }
        self.missing != before
    }

    pub fn contains(&self, folder: &Path) -> bool {
        self.missing.contains(folder)
    }

    /// Whether it is worth looking for them again.
    pub fn may_have_come(&self) -> bool {
        let mut above = self.above.iter();
        above.any(|(folder, then)| then.is_none() || modified(folder) != *then)
    }
}

fn modified(folder: &Path) -> Option<SystemTime> {
    folder.metadata().ok()?.modified().ok()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn missing_folders_share_one_look_until_the_folder_above_them_changes() {
        let home = tempfile::tempdir().unwrap();
        let folders = [".one", ".two", ".three/data"].map(|name| home.path().join(name));
        let long_ago = SystemTime::now() - Duration::from_secs(60);
        std::fs::File::open(&home)
            .unwrap()
            .set_modified(long_ago)
            .unwrap();
        let mut missing = MissingFolders::default();
        assert!(missing.look_for(folders.iter().map(PathBuf::as_path)));
        assert_eq!((missing.above.len(), missing.may_have_come()), (1, false));

        std::fs::create_dir_all(&folders[2]).unwrap();
        assert!(missing.may_have_come());
        assert!(missing.look_for(folders.iter().map(PathBuf::as_path)));
        assert_eq!(
            folders.map(|folder| missing.contains(&folder)),
            [true, true, false]
        );
    }
}
