//! The guest's part in noticing missing programs.

use std::fs;
use std::sync::Arc;

use mediator::Step;
use report::evidence::Gap;

use super::inventory::{FAILED_SEARCHES, INVENTORY, Inventory};
use super::searches::Searches;

/// Follows the searches of a command in a guest. Anywhere else there is no inventory, and it does nothing.
#[derive(Default)]
pub struct Lookout(Option<Box<(Arc<Inventory>, Searches)>>);

impl Lookout {
    pub fn new() -> Self {
        let inventory =
            fs::read(INVENTORY).ok().and_then(|json| serde_json::from_slice::<Inventory>(&json).ok());
        Self::of(inventory.map(Arc::new))
    }

    fn of(inventory: Option<Arc<Inventory>>) -> Self {
        Self(inventory.map(|inventory| {
            let searches = Searches::new(inventory.directories.clone());
            Box::new((inventory, searches))
        }))
    }

    /// Another, which has seen nothing yet.
    pub fn branch(&self) -> Self {
        Self::of(self.0.as_ref().map(|watching| watching.0.clone()))
    }

    pub fn absorb(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| own.1.absorb(other.1));
    }

    #[inline]
    pub fn see(&mut self, step: &Step<'_>) {
        if let Some(watching) = &mut self.0
            && let Some((operation, _)) = step.judgement().and_then(|judgement| judgement.call)
        {
            watching.1.see(operation);
        }
    }

    /// Leaves the failed searches for the host, and says what the run lacked.
    pub fn finish(self) -> Option<Gap> {
        let (inventory, searches) = *self.0?;
        let failed = searches.finish();
        if let Err(error) =
            serde_json::to_vec(&failed).map_err(Into::into).and_then(|json| fs::write(FAILED_SEARCHES, json))
        {
            log::error!("cannot tell the host which programs were not found: {error}");
        }
        inventory.gap(&failed)
    }
}
