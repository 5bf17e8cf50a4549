//! What a pod takes up on its node.

use serde::{Deserialize, Serialize};

use super::{ConditionKind, Container, Pod};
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
            let mut own = self.requests_of(container);
            if container.is_init_step() {
                own.add(&sum);
                peak.raise_to(&own);
            } else {
                sum.add(&own);
            }
        }
        sum.raise_to(&peak);
        sum.overlay(&Resources::from(&self.pod_level_requests));
        sum.add(&Resources::from(&self.overhead));
        sum
    }

    /// During a resize, the larger of the old and the new. One that the node can never grant does not count.
    fn requests_of(&self, container: &Container) -> Resources {
        let (mut own, granted) = (Resources::from(&container.requests), Resources::from(&container.status.granted));
        if self.condition_true(ConditionKind::ResizePending).is_some_and(|it| it.reason == "Infeasible") {
            own.overlay(&granted);
        } else {
            own.raise_to(&granted);
        }
        own
    }

    pub fn host_ports(&self) -> impl Iterator<Item = &HostPort> {
        self.containers.iter().filter(|container| !container.is_init_step()).flat_map(|container| &container.host_ports)
    }
}
