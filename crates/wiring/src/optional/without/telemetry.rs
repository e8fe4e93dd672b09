use subagent_core::RuntimeBuilder;

use crate::reader::Reader;

#[derive(Clone)]
pub(crate) enum Settings {}

pub(crate) struct Telemetry(Settings);

/// The `OTEL_*` variables are the whole program's, which may well send traces of its own. So they get no warning.
pub(crate) fn read(_: &Reader) -> Result<Option<Settings>, String> {
    Ok(None)
}

pub(crate) fn attach(_: RuntimeBuilder, telemetry: &Telemetry) -> RuntimeBuilder {
    match telemetry.0 {}
}

impl Telemetry {
    pub(crate) fn start(settings: Settings) -> Self {
        Self(settings)
    }

    pub(crate) async fn close(&self) {}
}
