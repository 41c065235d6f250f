//! Detects changes to the sources by polling, which also works on network and container mounts.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use walkdir::{DirEntry, WalkDir};

const POLL_INTERVAL: Duration = Duration::from_millis(150);

/// A file's modification time and size.
pub(super) type Fingerprint = (SystemTime, u64);

type Snapshot = BTreeMap<PathBuf, Fingerprint>;

#[derive(Default)]
pub(super) struct Watcher {
    roots: BTreeSet<PathBuf>,
    snapshot: Snapshot,
}

impl Watcher {
    /// Watches more files and directories. A file counts as changed if it was modified between
    /// `read_time` and now.
    pub fn add_paths(&mut self, mut paths: Vec<PathBuf>, read_time: SystemTime) {
        paths.retain(|path| self.roots.insert(path.clone()));
        for (path, fingerprint) in scan_paths(&paths) {
            if !(read_time..SystemTime::now()).contains(&fingerprint.0) {
                self.snapshot.entry(path).or_insert(fingerprint);
            }
        }
    }

    /// Waits until a file has changed, and none has for `POLL_INTERVAL`.
    pub async fn wait_for_change(&self) {
        let mut previous = None;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let current = scan_paths(&self.roots);
            if current != self.snapshot && previous.as_ref() == Some(&current) {
                return;
            }
            previous = Some(current);
        }
    }

    /// Marks all changes so far as handled.
    pub fn update_snapshot(&mut self) {
        self.snapshot = scan_paths(&self.roots);
    }
}

pub(super) fn read_fingerprint(path: &Path) -> Option<Fingerprint> {
    let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some((metadata.modified().ok()?, metadata.len()))
}

fn scan_paths<'a>(roots: impl IntoIterator<Item = &'a PathBuf>) -> Snapshot {
    let walk = |root| {
        WalkDir::new(root).into_iter().filter_entry(|entry| entry.depth() == 0 || is_source(entry))
    };
    let paths = roots.into_iter().flat_map(walk).flatten().map(DirEntry::into_path);
    paths.filter_map(|path| read_fingerprint(&path).map(|found| (path, found))).collect()
}

/// Excludes editors' temporary files and Cargo's target directory.
fn is_source(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_cache = entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists();
    !(name.starts_with(['.', '#']) || name.ends_with('~') || is_cache)
}
