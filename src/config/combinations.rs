//! Settings that are each sound, and have no meaning together.

use super::stage::Stage;
use super::types::Config;
use crate::output::Chooser;
use crate::solver::Method;
use crate::text::Result;

pub(super) fn check(config: &Config) -> Result<()> {
    let settings = &config.settings;
    let (name, is_mirostat) = match (settings.mirostat, settings.adaptive_p) {
        (None, None) => return Ok(()),
        (Some(_), None) => ("mirostat", true),
        (None, Some(_)) => ("adaptive_p", false),
        (Some(_), Some(_)) => {
            return Err(
                "mirostat cannot stand beside adaptive_p: each would undo the other's steering"
                    .to_owned(),
            );
        }
    };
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
            is_mirostat && settings.dynamic_temperature.is_some(),
            "dynamic_temperature: it cuts at the temperature, which would itself follow the cut",
        ),
    ];
    match conflicts.into_iter().find(|(applies, _)| *applies) {
        Some((_, other)) => Err(format!("{name} cannot stand beside {other}")),
        None => Ok(()),
    }
}
