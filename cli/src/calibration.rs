//! The trials of a filesystem's features, with which the suite and the fuzzer begin.

use anyhow::{Result, ensure};
use explore::Runner;
use explore::features::{Calibration, calibrate};
use model::{Feature, Support};
use pipeline::Consumer;
use report::check::Profile;

use crate::acceptance::offers;

/// Has the runner judge by what the trials show, and gives that.
pub fn try_features(
    runner: &mut Runner,
    profile: &Profile,
    consumer: &mut impl Consumer,
) -> Result<Vec<(Feature, Support)>> {
    ensure!(
        runner.admits_others(),
        "other users cannot work in --dir, and most cases change their user; mount FUSE with -o allow_other, and let \
         everyone search the directories down to it"
    );
    let Calibration { features, death } = calibrate(runner)?;
    if let Some((case, violation)) = death {
        consumer.enter_case(Some(&case));
        consumer.incident(&violation);
    }
    runner.set_features(offers(profile, &features));
    Ok(features)
}
