//! A `Node`.

use super::meta::{Meta, condition_status};
use super::resources::ResourceList;
use crate::time::Time;
use crate::wire::{Identity, Kind, Result, Source, Text, fields};

/// The taint by which a virtual kubelet keeps ordinary pods away.
pub const VIRTUAL_KUBELET_TAINT: &[u8] = b"virtual-kubelet.io/provider";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node<'a> {
    pub meta: Meta<'a>,
    pub virtual_taint: bool,
    pub ready: bool,
    /// The control plane has stopped hearing from it.
    pub unreachable: bool,
    /// When `ready` last changed.
    pub since: Option<Time>,
    pub kubelet_version: Text<'a>,
    pub allocatable: ResourceList<'a>,
}

impl Node<'_> {
    pub fn is_virtual(&self) -> bool {
        self.virtual_taint || self.meta.label("type") == Some("virtual-kubelet")
    }

    /// The 34 of `v1.34.3`.
    pub fn kubelet_minor(&self) -> Option<u8> {
        self.kubelet_version.strip_prefix("v1.")?.split('.').next()?.parse().ok()
    }
}

impl Kind for Node<'_> {
    const NAME: &'static str = "Node";
    type Object<'a> = Node<'a>;

    fn read<'a>(source: &mut impl Source<'a>, node: &mut Node<'a>) -> Result {
        fields!(source {
            1 "metadata" => node.meta.read(source)?,
            2 "spec" => fields!(source {
                5 "taints" => source.repeated(|source| fields!(source {
                    1 "key" => node.virtual_taint |= *source.bytes()? == *VIRTUAL_KUBELET_TAINT,
                }))?,
            })?,
            3 "status" => fields!(source {
                2 "allocatable" => node.allocatable.read(source)?,
                4 "conditions" => source.repeated(|source| condition(source, node))?,
                7 "nodeInfo" => fields!(source { 7 "kubeletVersion" => node.kubelet_version = source.text()? })?,
            })?,
        })
    }

    fn identity<'o>(node: &'o Node) -> Identity<'o> {
        node.meta.identity()
    }
}

fn condition<'a>(source: &mut impl Source<'a>, node: &mut Node) -> Result {
    let (mut named, mut status, mut changed) = (false, None, None);
    fields!(source {
        1 "type" => named = *source.bytes()? == *b"Ready",
        2 "status" => status = condition_status(source)?,
        4 "lastTransitionTime" => changed = source.time()?,
    })?;
    if named {
        (node.ready, node.unreachable, node.since) = (status == Some(true), status.is_none(), changed);
    }
    Ok(())
}
