//! The guest's part in noticing missing programs.

use std::fs;

use mediator::Step;
use report::evidence::Gap;

use super::inventory::{FAILED_SEARCHES, INVENTORY, Inventory};
use super::searches::Searches;

/// Follows the searches of a command in a guest. Anywhere else there is no inventory, and it does nothing.
pub struct Lookout(Option<Box<(Inventory, Searches)>>);

impl Lookout {
    pub fn new() -> Self {
        let inventory =
            fs::read(INVENTORY).ok().and_then(|json| serde_json::from_slice::<Inventory>(&json).ok());
        Self(inventory.map(|inventory| {
            let searches = Searches::new(inventory.directories.clone());
            Box::new((inventory, searches))
        }))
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
