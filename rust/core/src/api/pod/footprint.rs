//! What a pod takes up on its node.

use serde::{Deserialize, Serialize};

use super::Pod;
use crate::api::resources::Resources;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HostPort {
    pub number: i32,
    pub protocol: String,
    /// None is every address.
    pub address: Option<String>,
}

impl HostPort {
    pub fn collides_with(&self, other: &Self) -> bool {
        (self.number, &self.protocol) == (other.number, &other.protocol)
            && (self.address.is_none() || other.address.is_none() || self.address == other.address)
    }
}

impl Pod<'_> {
    /// The effective requests, as the scheduler and the kubelet add them up.
    pub fn requests(&self) -> Resources {
        // An init container runs beside the native sidecars before it, and those go on beside the ordinary ones.
        let (mut sum, mut peak) = (Resources::default(), Resources::default());
        for container in &self.containers {
            let mut own = Resources::from(&container.requests);
            if container.is_init_step() {
                own.add(&sum);
                peak.raise_to(&own);
            } else {
                sum.add(&own);
            }
        }
        sum.raise_to(&peak);
        sum.0.append(&mut Resources::from(&self.pod_level_requests).0);
        sum.add(&Resources::from(&self.overhead));
        sum
    }

    pub fn host_ports(&self) -> impl Iterator<Item = &HostPort> {
        self.containers.iter().filter(|container| !container.is_init_step()).flat_map(|container| &container.host_ports)
    }
}
