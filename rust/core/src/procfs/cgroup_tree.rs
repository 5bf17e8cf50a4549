//! Reads the cgroups' own lists of processes: one file for each container, where `/proc` has one for each process.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;

use super::ContainerRef;
use super::cgroup::parse_path;

const MAX_FOLDERS: usize = 10_000;

/// By PID, in the reader's own namespace. What it leaves out, or cannot read, is to be looked up in `/proc`.
pub(super) fn members(root: &Path) -> HashMap<u32, Arc<ContainerRef>> {
    let root = if root.join("cgroup.controllers").exists() { root.into() } else { root.join("cpuacct") };
    let (mut members, mut folders) = (HashMap::default(), vec![String::new()]);
    for _ in 0..MAX_FOLDERS {
        let Some(path) = folders.pop() else { break };
        let folder = root.join(path.trim_start_matches('/'));
        if let Some(container) = parse_path(&path).map(Arc::new) {
            let listed = fs::read_to_string(folder.join("cgroup.procs")).unwrap_or_default();
            members.extend(listed.lines().filter_map(|pid| Some((pid.parse().ok()?, container.clone()))));
        // A folder with two links has no other in it, which spares listing its many files.
        } else if fs::metadata(&folder).is_ok_and(|it| it.nlink() != 2) {
            let entries = fs::read_dir(&folder).into_iter().flatten().map_while(Result::ok);
            let below = entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
            folders.extend(below.filter_map(|it| Some(format!("{path}/{}", it.file_name().to_str()?))));
        }
    }
    members
}
