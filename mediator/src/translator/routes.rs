//! Finding the directories of a scan by their paths.

use model::{Cell, Entry, Place};
use trace::{Bytes, Environment};

use super::TraceTranslator;
use crate::ModelTraceConsumer;
use crate::entities::components;

/// The places along the path of the last listing. A scan's next path is nearly the same, and walking each from the top
/// would take time by the square of the tree's depth. It holds only until a call is applied.
#[derive(Debug, Default)]
pub(crate) struct Route {
    path: Bytes,
    /// Where each name ends in the path, the entry that it is, and the place that it leads to.
    steps: Vec<(usize, Cell, Place)>,
}

impl Route {
    #[inline]
    pub(crate) fn clear(&mut self) {
        self.steps.clear();
    }

    /// The entries that the path goes through.
    pub(crate) fn entries(&self) -> impl Iterator<Item = Cell> {
        self.steps.iter().map(|step| step.1)
    }
}

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// The place that the path of a listing leads to. `look_up` gives the entry for a name in a place, and the first that
    /// is no file is the error.
    pub(super) fn follow_route(
        &mut self,
        path: &Bytes,
        look_up: impl Fn(&mut Self, Place, &[u8]) -> Entry,
    ) -> Result<Place, Entry> {
        let Route { path: last, steps } = &mut self.route;
        // The steps that the two paths share come first.
        let is_shared =
            |end: usize| matches!(path.get(end), None | Some(b'/')) && path.starts_with(&last[..end]);
        if !steps.last().is_some_and(|step| is_shared(step.0)) {
            steps.truncate(steps.partition_point(|step| is_shared(step.0)));
        }
        *last = path.clone();
        let (mut end, mut place) = self.route.steps.last().map_or((0, self.top()), |step| (step.0, step.2));
        for text in components(&path[end..]) {
            end += path[end..].iter().take_while(|&&byte| byte == b'/').count() + text.len();
            let entry = look_up(self, place, text);
            let Entry::File(file) = entry else { return Err(entry) };
            let cell = Cell::Entry(place.file, self.entities.names.name(text));
            place = self.machine().uncover(place.with(file));
            self.route.steps.push((end, cell, place));
        }
        Ok(place)
    }
}
