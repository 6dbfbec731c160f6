//! The carrier sets, and the elements of theirs that have been named so far.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::Value;

/// The numbers from here on are free for a [`World`](crate::World)'s own elements.
pub const FIRST_FOREIGN: i64 = 1 << 40;

/// A carrier set.
#[derive(Clone, Debug)]
pub struct Carrier {
    /// Its name.
    pub name: String,
    /// All its elements, if an axiom or the user lists them. If not it is *open*, and never runs out of new ones.
    pub members: Option<Value>,
    /// A world has elements of it that are not named here.
    pub(crate) is_foreign: bool,
    by_name: FxHashMap<Arc<[u8]>, i64>,
    pub(crate) seen: Vec<i64>,
}

impl Carrier {
    /// The elements of it that have been named.
    pub fn named(&self) -> &[i64] {
        &self.seen
    }
}

/// Numbers the elements of all carrier sets.
#[derive(Clone, Debug, Default)]
pub struct Elements {
    pub(crate) carriers: Vec<Carrier>,
    names: Vec<Arc<[u8]>>,
}

impl Elements {
    pub(crate) fn add_carrier(&mut self, name: &str) {
        let (by_name, seen) = Default::default();
        self.carriers.push(Carrier { name: name.into(), members: None, is_foreign: false, by_name, seen });
    }

    /// The carrier sets, in the order of [`Type::Carrier`](crate::Type::Carrier).
    pub fn carriers(&self) -> &[Carrier] {
        &self.carriers
    }

    /// The element of this name. An open carrier set grows by it, and any other may have none.
    #[inline]
    pub fn named(&mut self, carrier: usize, name: &[u8]) -> Option<i64> {
        let Carrier { by_name, members, .. } = &self.carriers[carrier];
        match by_name.get(name) {
            Some(&element) => Some(element),
            None => members.is_none().then(|| self.add(carrier, name)),
        }
    }

    /// An element that is unlike all before it.
    pub(crate) fn fresh(&mut self, carrier: usize) -> i64 {
        let Carrier { name, by_name, seen, .. } = &self.carriers[carrier];
        let mut names = (seen.len() + 1..).map(|number| format!("{name}#{number}"));
        let name = names.find(|name| !by_name.contains_key(name.as_bytes())).unwrap_or_default();
        self.add(carrier, name.as_bytes())
    }

    fn add(&mut self, carrier: usize, name: &[u8]) -> i64 {
        let (element, name) = (self.names.len() as i64, Arc::<[u8]>::from(name));
        self.names.push(name.clone());
        self.carriers[carrier].by_name.insert(name, element);
        self.carriers[carrier].seen.push(element);
        element
    }

    /// Gives an element one more name, that of a constant.
    pub(crate) fn alias(&mut self, carrier: usize, name: &str, element: i64) {
        self.carriers[carrier].by_name.insert(name.as_bytes().into(), element);
    }

    /// An element's first name, unless it is a world's.
    pub fn name(&self, element: i64) -> Option<&[u8]> {
        self.names.get(usize::try_from(element).ok()?).map(|name| &**name)
    }
}
