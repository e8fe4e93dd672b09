//! What to do when a model call fails.

use std::time::Duration;

use subagent_protocol::{ModelError, ModelErrorKind};

const MAX_TRIES: u32 = 5;
/// Doubles with each try, which makes about 15 s in all.
const FIRST_WAIT: Duration = Duration::from_secs(1);
/// A server that asks for more is treated as down, since asking it sooner would be rude and waiting would look hung.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// The failures of one request to one model.
#[derive(Clone, Debug, Default)]
pub struct Attempts {
    retries: u32,
    shrunk: bool,
    dropped_blocks: bool,
}

/// The answer to a failure.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recovery {
    /// Ask again.
    Retry {
        /// After this long.
        wait: Duration,
        /// How long every other run should keep away from the provider.
        hold: Duration,
    },
    /// Ask again with a smaller context.
    Shrink,
    /// Ask again without provider blocks.
    DropBlocks,
    /// Go to the next model, if there is one, for this reason.
    FallBack(String),
    /// End the run.
    Fail,
}

impl Attempts {
    /// Counts a failure. `chance` is a random number from 0 to 1.
    pub fn after(&mut self, error: &ModelError, chance: f64) -> Recovery {
        match error.kind {
            ModelErrorKind::RateLimited | ModelErrorKind::Transient => self.back_off(error, chance),
            ModelErrorKind::ContextOverflow if !self.shrunk => {
                self.shrunk = true;
                Recovery::Shrink
            }
            ModelErrorKind::RejectedSignature if !self.dropped_blocks => {
                self.dropped_blocks = true;
                Recovery::DropBlocks
            }
            _ => Recovery::Fail,
        }
    }

    fn back_off(&mut self, error: &ModelError, chance: f64) -> Recovery {
        self.retries += 1;
        if self.retries >= MAX_TRIES {
            return Recovery::FallBack(format!("{error} (gave up after {MAX_TRIES} tries)"));
        }
        match error.retry_after {
            Some(asked) if asked > LONGEST_WAIT => Recovery::FallBack(format!(
                "{error} (the server asks for a wait of {} s; try later)",
                asked.as_secs()
            )),
            Some(asked) => Recovery::Retry { wait: spread(asked, chance), hold: asked },
            None => {
                let least = (FIRST_WAIT * 2u32.pow(self.retries - 1)).mul_f64(0.8);
                let hold =
                    if error.kind == ModelErrorKind::RateLimited { least } else { Duration::ZERO };
                Recovery::Retry { wait: spread(least, chance), hold }
            }
        }
    }
}

/// Lengthens a wait by up to a half, so that runs that were refused together do not come back together.
pub fn spread(wait: Duration, chance: f64) -> Duration {
    wait.mul_f64(1.0 + chance.clamp(0.0, 1.0) / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_tries_wait_fifteen_seconds_on_average() {
        let (mut attempts, error) =
            (Attempts::default(), ModelError::new(ModelErrorKind::Transient, "503"));
        let mut waits = Vec::new();
        while let Recovery::Retry { wait, .. } = attempts.after(&error, 0.5) {
            waits.push(wait.as_secs_f64().round());
        }
        assert_eq!(waits, [1.0, 2.0, 4.0, 8.0]);
    }

    #[test]
    fn retry_after_is_a_floor_and_an_hour_is_not_waited_for() {
        let mut error = ModelError::new(ModelErrorKind::RateLimited, "429");
        let asked = Duration::from_secs(2);
        error.retry_after = Some(asked);
        assert_eq!(
            Attempts::default().after(&error, 0.0),
            Recovery::Retry { wait: asked, hold: asked }
        );
        error.retry_after = Some(Duration::from_secs(3600));
        assert!(
            matches!(Attempts::default().after(&error, 0.0), Recovery::FallBack(why) if why.contains("3600 s"))
        );
    }

    #[test]
    fn each_repair_is_tried_once() {
        let mut attempts = Attempts::default();
        let mut after = |kind| attempts.after(&ModelError::new(kind, "400"), 0.0);
        assert_eq!(after(ModelErrorKind::ContextOverflow), Recovery::Shrink);
        assert_eq!(after(ModelErrorKind::RejectedSignature), Recovery::DropBlocks);
        assert_eq!(after(ModelErrorKind::ContextOverflow), Recovery::Fail);
        assert_eq!(after(ModelErrorKind::RejectedSignature), Recovery::Fail);
        assert_eq!(after(ModelErrorKind::Permanent), Recovery::Fail);
    }
}
