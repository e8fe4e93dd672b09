//! Traces, as the `OTEL_*` variables ask for them.

use subagent_core::{EventKind, RuntimeBuilder};
pub(crate) use subagent_telemetry::{Settings, Telemetry};

use crate::environment::names_a_secret;
use crate::reader::Reader;

/// `None` if no traces are asked for. The error says why none can be sent.
pub(crate) fn read(reader: &Reader) -> Result<Option<Settings>, String> {
    let settings = Settings::from_variables(|name| reader.environment.get(name));
    let settings = settings.map_err(|error| error.to_string())?;
    let headers = settings.iter().flat_map(Settings::headers);
    for (name, value) in headers.filter(|(name, _)| names_a_secret(name)) {
        reader.hold(&format!("the trace header {name}"), value);
    }
    Ok(settings)
}

pub(crate) fn attach(builder: RuntimeBuilder, telemetry: &Telemetry) -> RuntimeBuilder {
    builder.observe_if(|kind| !matches!(kind, EventKind::Text(_)), telemetry.observer())
}
