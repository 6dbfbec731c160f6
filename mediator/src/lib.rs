//! Orders recorded calls and translates them into model events.
