//! An executable model of Linux's file and credential rules.
