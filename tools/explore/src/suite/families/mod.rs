//! The cases. Each family is a product of a few lists, and a case's name has a part from each.

mod arguments;
mod attributes;
mod concurrency;
mod contents;
mod creation;
mod credentials;
mod descriptors;
mod execution;
mod histories;
mod locks;
mod mounts;
mod opening;
mod passes;
mod paths;
mod permissions;
mod renaming;
mod restrictions;
mod stamps;
mod values;
mod xattrs;

use super::cases::Cases;

/// Offers every case of every family to `cases`.
pub fn add_all(cases: &mut Cases<'_>) {
    let families = [
        arguments::add,
        permissions::add,
        restrictions::add,
        paths::add,
        opening::add,
        creation::add,
        renaming::add,
        histories::add,
        attributes::add,
        xattrs::add,
        descriptors::add,
        credentials::add,
        execution::add,
        mounts::add,
        contents::add,
        stamps::add,
        locks::add,
        passes::add,
        values::add,
        concurrency::add,
    ];
    families.iter().for_each(|add| add(cases));
}
