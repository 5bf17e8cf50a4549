//! Reads a container and its pod out of `/proc/PID/cgroup`.

use bstr::ByteSlice;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ContainerRef {
    /// None where a private cgroup namespace hides the pod's level.
    pub pod_uid: Option<String>,
    pub container_id: String,
}

/// Works for cgroup v1 and v2, under the cgroupfs and systemd drivers. None for a host process.
pub fn parse_cgroup(file: &[u8]) -> Option<ContainerRef> {
    let file = file.to_str_lossy();
    let mut without_pod = None;
    // A path may hold colons of its own.
    for path in file.lines().filter_map(|line| line.splitn(3, ':').nth(2)) {
        match parse_path(path.trim_end_matches(" (deleted)")) {
            Some(found) if found.pod_uid.is_some() => return Some(found),
            found => without_pod = without_pod.or(found),
        }
    }
    without_pod
}

/// The outermost pod decides: what lies below a container is that container's to name as it likes.
pub(super) fn parse_path(path: &str) -> Option<ContainerRef> {
    let mut segments = path.split('/');
    while let Some(segment) = segments.next() {
        // The systemd driver's names on a plain hierarchy: `SLICE:RUNTIME:ID`.
        let (slice, inline) = segment.split_once(':').unzip();
        if let Some(uid) = pod_uid(slice.unwrap_or(segment)) {
            let leaf = match inline {
                Some(inline) => inline.replacen(':', "-", 1),
                None => segments.next()?.to_owned(),
            };
            return Some(ContainerRef { pod_uid: Some(uid), container_id: container_id(&leaf)?.into() });
        }
    }
    // From a private cgroup namespace, another container of the same pod is `/../ID`.
    let sibling = path.strip_prefix("/../")?.split('/').next()?;
    Some(ContainerRef { pod_uid: None, container_id: container_id(sibling)?.into() })
}

fn pod_uid(segment: &str) -> Option<String> {
    let uid = match segment.strip_suffix(".slice") {
        Some(slice) => slice.rsplit_once("-pod")?.1,
        None => segment.strip_prefix("pod")?,
    };
    let plausible = !uid.is_empty() && uid.bytes().all(|byte| byte.is_ascii_hexdigit() || matches!(byte, b'-' | b'_'));
    plausible.then(|| uid.replace('_', "-"))
}

/// CRI-O's monitor, `crio-conmon-ID`, is not part of the container, and fails the hex check.
fn container_id(segment: &str) -> Option<&str> {
    let name = segment.strip_suffix(".scope").unwrap_or(segment);
    let id = ["cri-containerd-", "crio-", "docker-"].iter().find_map(|runtime| name.strip_prefix(runtime));
    Some(id.unwrap_or(name)).filter(|id| id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
