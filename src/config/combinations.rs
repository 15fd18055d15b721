//! Refuses the settings beside which a stateful sampler would have no meaning.

use super::stage::Stage;
use super::types::Config;
use crate::output::Chooser;
use crate::solver::Method;
use crate::stateful::ActsOn;
use crate::text::Result;

pub(super) fn check(config: &Config) -> Result<()> {
    let settings = &config.settings;
    let Some(stateful) = settings.stateful else { return Ok(()) };
    let conflicts = [
        (
            config.method == Method::Greedy,
            "a greedy decoder (temperature 0, lambda 0 or no regularizers): it learns from random draws, and there are none",
        ),
        (
            settings.chooser == Chooser::Argmax,
            "chooser: argmax: it learns from random draws, and there are none",
        ),
        (
            config.support.iter().find_map(Stage::xtc).is_some(),
            "xtc: its state would depend on whether XTC fired, which a mixture never decides",
        ),
        (
            stateful.facts().acts_on == ActsOn::Support && settings.dynamic_temperature.is_some(),
            "dynamic_temperature: it cuts at the temperature, which would itself follow the cut",
        ),
    ];
    match conflicts.into_iter().find(|(applies, _)| *applies) {
        Some((_, other)) => Err(format!("{} cannot stand beside {other}", stateful.key())),
        None => Ok(()),
    }
}
