//! What a pod takes up on its node. It is read apart from [`super::pod`], as no verdict needs it.

use super::meta::Meta;
use super::resources::Resources;
use crate::wire::{Identity, Kind, Result, Source, Text, fields};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Footprint<'a> {
    pub meta: Meta<'a>,
    /// The pod's effective requests, as the scheduler and the kubelet add them up.
    pub requests: Resources<'a>,
    pub host_ports: Vec<HostPort>,
    /// It claims devices through dynamic resource allocation.
    pub claims: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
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

#[derive(Default)]
struct Share<'a> {
    requests: Resources<'a>,
    host_ports: Vec<HostPort>,
    restarts_always: bool,
}

impl Kind for Footprint<'_> {
    const NAME: &'static str = "Pod";
    type Object<'a> = Footprint<'a>;

    fn read<'a>(source: &mut impl Source<'a>, pod: &mut Footprint<'a>) -> Result {
        let (mut ordinary, mut inits) = (Vec::new(), Vec::new());
        let (mut overhead, mut pod_level) = (Resources::default(), Resources::default());
        fields!(source {
            1 "metadata" => pod.meta.read(source)?,
            2 "spec" => fields!(source {
                2 "containers" => source.repeated(|source| share(source).map(|it| ordinary.push(it)))?,
                20 "initContainers" => source.repeated(|source| share(source).map(|it| inits.push(it)))?,
                32 "overhead" => overhead.read(source)?,
                39 "resourceClaims" => source.repeated(|source| source.skip().map(|()| pod.claims = true))?,
                40 "resources" => fields!(source { 2 "requests" => pod_level.read(source)? })?,
            })?,
        })?;

        // An init container runs beside the native sidecars before it, and those go on beside the ordinary ones.
        let mut peak = Resources::default();
        for (mut share, init) in
            inits.into_iter().map(|it| (it, true)).chain(ordinary.into_iter().map(|it| (it, false)))
        {
            if init && !share.restarts_always {
                share.requests.add(&pod.requests);
                peak.raise_to(&share.requests);
            } else {
                pod.requests.add(&share.requests);
                pod.host_ports.append(&mut share.host_ports);
            }
        }
        pod.requests.raise_to(&peak);
        pod.requests.0.append(&mut pod_level.0);
        pod.requests.add(&overhead);
        pod.requests.0.insert("pods".into(), 1000);
        Ok(())
    }

    fn identity<'o>(pod: &'o Footprint) -> Identity<'o> {
        pod.meta.identity()
    }
}

fn share<'a>(source: &mut impl Source<'a>) -> Result<Share<'a>> {
    let mut share = Share::default();
    fields!(source {
        6 "ports" => source.repeated(|source| host_port(source).map(|port| share.host_ports.extend(port)))?,
        8 "resources" => fields!(source { 2 "requests" => share.requests.read(source)? })?,
        24 "restartPolicy" => share.restarts_always = *source.bytes()? == *b"Always",
    })?;
    Ok(share)
}

pub(super) fn host_port<'a>(source: &mut impl Source<'a>) -> Result<Option<HostPort>> {
    let (mut number, mut protocol, mut address) = (0, Text::from("TCP"), Text::default());
    fields!(source {
        2 "hostPort" => number = source.int32()?,
        4 "protocol" => protocol = source.text()?,
        5 "hostIP" => address = source.text()?,
    })?;
    let address = Some(address).filter(|address| !matches!(&**address, "" | "0.0.0.0"));
    Ok((number > 0).then(|| HostPort { number, protocol: protocol.into(), address: address.map(Into::into) }))
}
