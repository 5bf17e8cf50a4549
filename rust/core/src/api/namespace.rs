//! A `Namespace`, of which only the labels matter.

use super::meta::Meta;
use crate::wire::{Bytes, Identity, Kind, Result, Source, fields};

pub type OwnedLabels = Vec<(Bytes<'static>, Bytes<'static>)>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Namespace<'a> {
    pub meta: Meta<'a>,
}

impl Namespace<'_> {
    pub fn labels(&self) -> OwnedLabels {
        self.meta.labels.iter().map(|(key, value)| (key.to_vec().into(), value.to_vec().into())).collect()
    }
}

impl Kind for Namespace<'_> {
    const NAME: &'static str = "Namespace";
    type Object<'a> = Namespace<'a>;

    fn read<'a>(source: &mut impl Source<'a>, namespace: &mut Namespace<'a>) -> Result {
        fields!(source { 1 "metadata" => namespace.meta.read(source)? })
    }

    fn identity<'o>(namespace: &'o Namespace) -> Identity<'o> {
        namespace.meta.identity()
    }
}
