//! One table of descriptors. What a call does to it takes no longer if many are open.

use super::Descriptor;
use super::arena::Patch;
use crate::{Description, Fd, Reason, Truth};

#[derive(Clone, Debug, Default)]
pub(crate) struct TableState {
    /// In ascending order. A descriptor that is closed stays here as free, unless it is the last and there is no `doubt`.
    slots: Vec<(Fd, Descriptor)>,
    /// The descriptors among `slots` that are not known to be open, in ascending order.
    not_open: Vec<Fd>,
    /// If set, a descriptor that is not listed may be open, for this reason. Otherwise it is free.
    doubt: Option<Reason>,
}

/// What a descriptor was before a change, if it was listed.
#[derive(Clone, Debug)]
pub(super) struct Before(Fd, Option<Descriptor>);

impl Patch<TableState> for Before {
    fn undo(self, table: &mut TableState) {
        table.put(self.0, self.1);
    }
}

impl TableState {
    pub(crate) fn unknown(reason: Reason) -> Self {
        Self { doubt: Some(reason), ..Self::default() }
    }

    #[inline]
    fn rank(&self, fd: i64) -> usize {
        // Most tables have no gaps.
        let dense = (fd as usize).min(self.slots.len());
        match dense.checked_sub(1) {
            None => 0,
            Some(last) if fd > 0 && self.slots[last].0.0 as usize == last => dense,
            _ => self.slots.partition_point(|slot| i64::from(slot.0.0) < fd),
        }
    }

    #[inline]
    pub(super) fn get(&self, fd: Fd) -> Descriptor {
        match self.slots.get(self.rank(fd.0.into())) {
            Some(&(number, descriptor)) if number == fd => descriptor,
            _ if fd.0 < 0 => Descriptor::Free,
            _ => self.doubt.map_or(Descriptor::Free, Descriptor::Unknown),
        }
    }

    #[inline]
    pub(super) fn set(&mut self, fd: Fd, descriptor: Descriptor) -> Before {
        let is_last = self.slots.last().is_none_or(|last| last.0 <= fd);
        let is_implied = fd.0 < 0 || (descriptor == Descriptor::Free && self.doubt.is_none() && is_last);
        Before(fd, self.put(fd, (!is_implied).then_some(descriptor)))
    }

    fn put(&mut self, fd: Fd, descriptor: Option<Descriptor>) -> Option<Descriptor> {
        let at = self.rank(fd.0.into());
        let before = self.slots.get(at).filter(|slot| slot.0 == fd).map(|slot| slot.1);
        match (before, descriptor) {
            (Some(_), Some(descriptor)) => self.slots[at].1 = descriptor,
            (Some(_), None) => _ = self.slots.remove(at),
            (None, Some(descriptor)) => self.slots.insert(at, (fd, descriptor)),
            (None, None) => {}
        }
        let is_not_open =
            |descriptor: Option<Descriptor>| descriptor.is_some_and(|own| !own.is_open().is_true());
        if is_not_open(before) != is_not_open(descriptor) {
            match self.not_open.binary_search(&fd) {
                Ok(at) => _ = self.not_open.remove(at),
                Err(at) => self.not_open.insert(at, fd),
            }
        }
        before
    }

    pub(super) fn forget_free(&mut self, reason: Reason) {
        self.slots.retain(|slot| slot.1 != Descriptor::Free);
        self.not_open =
            self.slots.iter().filter(|slot| !slot.1.is_open().is_true()).map(|slot| slot.0).collect();
        self.doubt = Some(reason);
    }

    /// The descriptors that differ from those that are not listed, in ascending order.
    pub(crate) fn slots(&self) -> impl Iterator<Item = (Fd, Descriptor)> {
        self.slots.iter().copied().filter(|slot| slot.1 != Descriptor::Free || self.doubt.is_some())
    }

    pub(super) fn descriptions(&self) -> impl Iterator<Item = Description> {
        self.slots.iter().filter_map(|slot| match slot.1 {
            Descriptor::Open { description, .. } => Some(description),
            _ => None,
        })
    }

    /// Whether every descriptor from `from` and below `to` is open.
    #[inline]
    pub(crate) fn is_full(&self, from: i64, to: i64) -> Truth {
        if from >= to {
            return Truth::TRUE;
        }
        let are_all_listed = (self.rank(to) - self.rank(from)) as i64 == to - from;
        let mut full =
            if are_all_listed { Truth::TRUE } else { self.doubt.map_or(Truth::FALSE, Truth::unknown) };
        let others = &self.not_open[self.not_open.partition_point(|fd| i64::from(fd.0) < from)..];
        for &fd in others {
            if full.is_false() || i64::from(fd.0) >= to {
                break;
            }
            full = full & self.get(fd).is_open();
        }
        full
    }

    /// Whether its two lists are in order and agree.
    pub(super) fn is_sound(&self) -> bool {
        let not_open = self.slots.iter().filter(|slot| !slot.1.is_open().is_true()).map(|slot| &slot.0);
        self.slots.is_sorted_by(|a, b| a.0 < b.0) && not_open.eq(&self.not_open)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const NUMBERS: i32 = 8;

    fn descriptor() -> impl Strategy<Value = Descriptor> {
        let open = Descriptor::Open { description: Description::default(), close_on_exec: Truth::FALSE };
        prop_oneof![3 => Just(open), 2 => Just(Descriptor::Free), 1 => Just(Descriptor::Unknown(Reason::Race))]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_table_answers_as_an_array_would_and_each_change_can_be_undone(
            has_doubt: bool,
            changes in prop::collection::vec((0..NUMBERS, descriptor()), 0..24),
        ) {
            let mut table = if has_doubt { TableState::unknown(Reason::LostEvents) } else { TableState::default() };
            let (mut array, mut log) = (vec![table.get(Fd(0)); NUMBERS as usize], Vec::new());
            for (fd, descriptor) in changes {
                log.push((Vec::from_iter(table.slots()), table.set(Fd(fd), descriptor)));
                array[fd as usize] = descriptor;
                prop_assert!(table.is_sound() && (0..NUMBERS).map(|fd| table.get(Fd(fd))).eq(array.iter().copied()));
                for (from, to) in (0..=array.len()).flat_map(|to| (0..=to).map(move |from| (from, to))) {
                    let full = array[from..to].iter().fold(Truth::TRUE, |full, one| full & one.is_open());
                    prop_assert_eq!(table.is_full(from as i64, to as i64), full);
                }
            }
            for (slots, change) in log.into_iter().rev() {
                change.undo(&mut table);
                prop_assert!(table.is_sound() && table.slots().eq(slots));
            }
        }
    }
}
