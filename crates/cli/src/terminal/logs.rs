//! Logs on stderr. The runtime's own warnings are plain lines; `-v` and `RUST_LOG` add detailed ones.

use std::fmt::{Debug, Write as _};
use std::io;
use std::sync::OnceLock;

use subagent_announce::Secrets;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::{ParseError, Targets, filter_fn};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// The start of the name of every crate of ours.
const OURS: &str = "subagent";

static SECRETS: OnceLock<Secrets> = OnceLock::new();

/// `verbosity` is how often `-v` was given.
pub(crate) fn show_logs(verbosity: u8) {
    let variable = std::env::var("RUST_LOG").unwrap_or_default();
    let requested = parse(&variable).unwrap_or_else(|error| {
        super::warn(format_args!(
            "RUST_LOG is ignored: {error}; write it like debug or subagent_core=trace"
        ));
        Targets::new()
    });
    let details = tracing_subscriber::fmt::layer()
        .with_ansi(false)
        .with_writer(|| Details)
        .with_filter(filter_fn(|metadata| !is_warning(metadata)));
    let subscriber = tracing_subscriber::registry()
        .with(Warnings)
        .with(details)
        .with(targets(requested, verbosity));
    // This fails only if there is a subscriber already.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

/// Keeps these credentials out of the detailed lines from now on.
pub(crate) fn mask_in_logs(secrets: &Secrets) {
    SECRETS.get_or_init(|| secrets.clone());
}

fn parse(variable: &str) -> Result<Targets, ParseError> {
    let directives: Vec<_> =
        variable.split(',').map(str::trim).filter(|it| !it.is_empty()).collect();
    if directives.is_empty() {
        return Ok(Targets::new());
    }
    directives.join(",").parse()
}

/// `-v` turns on only our own crates, since others log whole requests, with their credentials.
fn targets(requested: Targets, verbosity: u8) -> Targets {
    let names_ours = requested.iter().any(|(target, _)| target == OURS);
    match verbosity {
        0 if names_ours || requested.default_level().is_some() => requested,
        0 => requested.with_target(OURS, LevelFilter::WARN),
        1 => requested.with_target(OURS, LevelFilter::DEBUG),
        _ => requested.with_target(OURS, LevelFilter::TRACE),
    }
}

/// Whether it is a warning or an error of ours, and so is written for the user.
fn is_warning(metadata: &Metadata<'_>) -> bool {
    metadata.is_event() && *metadata.level() <= Level::WARN && metadata.target().starts_with(OURS)
}

struct Warnings;

impl<S: Subscriber> Layer<S> for Warnings {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if !is_warning(event.metadata()) {
            return;
        }
        let is_error = *event.metadata().level() == Level::ERROR;
        let mut line = String::from(if is_error { "error:" } else { "warning:" });
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(line, " {value:?}"),
                name => write!(line, " ({name}: {value:?})"),
            };
        });
        super::note(line);
    }
}

/// Shows each detailed line above the progress bars. The formatter writes a whole line at a time.
struct Details;

impl io::Write for Details {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        super::note(one_safe_line(&String::from_utf8_lossy(bytes), SECRETS.get()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A model's or a server's text must neither steer the terminal nor pass for a line of its own.
fn one_safe_line(text: &str, secrets: Option<&Secrets>) -> String {
    let masked = secrets.map_or(text.into(), |secrets| secrets.mask(text));
    super::escape_unprintable(masked.trim_end()).replace('\n', "\\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The most detailed level that is shown of the core, and of another project's crate.
    fn shown(variable: &str, verbosity: u8) -> [Option<Level>; 2] {
        let targets = targets(parse(variable).unwrap(), verbosity);
        let levels = [Level::TRACE, Level::DEBUG, Level::INFO, Level::WARN, Level::ERROR];
        ["subagent_core::worker", "rmcp::service"]
            .map(|target| levels.into_iter().find(|level| targets.would_enable(target, level)))
    }

    #[test]
    fn the_flag_never_turns_on_another_projects_logs() {
        assert_eq!(shown("", 0), [Some(Level::WARN), None]);
        assert_eq!(shown("", 1), [Some(Level::DEBUG), None]);
        assert_eq!(shown(" ", 9), [Some(Level::TRACE), None]);
    }

    #[test]
    fn the_variable_hides_our_warnings_only_if_it_speaks_of_them() {
        assert_eq!(shown("other=debug, rmcp=INFO,", 0), [Some(Level::WARN), Some(Level::INFO)]);
        assert_eq!(shown("debug", 0), [Some(Level::DEBUG); 2]);
        assert_eq!(shown("subagent_core=trace", 0), [Some(Level::TRACE), None]);
        assert_eq!(shown("subagent=off", 0), [None; 2]);
        assert_eq!(shown("subagent=off", 1), [Some(Level::DEBUG), None]);
    }

    #[test]
    fn a_detailed_line_is_one_line_without_controls_or_credentials() {
        let secrets = Secrets::new(["sk-very-secret"]);
        let line = one_safe_line("a\u{1b}[2J\nerror: 中 sk-very-secret\n", Some(&secrets));
        assert_eq!(line, "a\\u001b[2J\\nerror: 中 [redacted]");
    }
}
