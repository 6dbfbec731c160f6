//! Joins a source of records, the mediator and its consumers.
