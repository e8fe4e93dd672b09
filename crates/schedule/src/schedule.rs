//! When a job is due. All times are Unix milliseconds.

use std::fmt;
use std::time::Duration;

use croner::Cron;
use croner::errors::CronError;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, ZonedDateTime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subagent_protocol::{ArgumentError, excerpt, milliseconds};

use crate::now;

const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(10 * 366 * 24 * 60 * 60);
const MAX_EXPRESSION_BYTES: usize = 500;

/// When a job is due. Its JSON is OpenClaw's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Schedule {
    /// Once.
    #[non_exhaustive]
    At {
        /// The time, as RFC 3339 writes it.
        at: String,
    },
    /// At a fixed interval, which clock changes do not affect.
    #[non_exhaustive]
    Every {
        /// The interval.
        every_ms: i64,
        /// The first due time, from which all others are counted.
        anchor_ms: i64,
    },
    /// Whenever the clock of a time zone fits a cron expression.
    #[non_exhaustive]
    Cron {
        /// The expression.
        expr: String,
        /// The zone's IANA name.
        tz: String,
    },
}

impl Schedule {
    /// Once: at an ISO 8601 time, or after a duration such as `20m`.
    ///
    /// A time with no offset is one in `zone`, or else in this machine's zone.
    pub fn at(time: &str, zone: Option<&str>) -> Result<Self, ArgumentError> {
        let zone = zone.map(time_zone).transpose()?.unwrap_or_else(TimeZone::system);
        let Some(at) = parse_time(time.trim(), zone) else {
            let forms = "2031-05-04T09:00:00Z, \"2031-05-04 09:00\" or 20m";
            let problem = format!("{:?} is not a time; write it like {forms}", excerpt(time, 60));
            return Err(ArgumentError::new("at", problem));
        };
        Ok(Self::At { at: timestamp(at.as_millisecond()).to_string() })
    }

    /// At an interval such as `10m`, `1h30m` or `1d`, first when one such interval has passed.
    pub fn every(interval: &str) -> Result<Self, ArgumentError> {
        let Some(length) = parse_duration(interval) else {
            let given = excerpt(interval, 60);
            let problem =
                format!("{given:?} is not a duration; write it like 90s, 10m, 1h30m or 1d");
            return Err(ArgumentError::new("every", problem));
        };
        Self::interval(length.try_into().unwrap_or_default(), None)
    }

    /// At an interval, first at the time `first`, or else when one interval has passed. `first` may lie in the past.
    pub fn interval(length: Duration, first: Option<i64>) -> Result<Self, ArgumentError> {
        if !(SHORTEST_INTERVAL..=LONGEST_INTERVAL).contains(&length) {
            return Err(ArgumentError::new("every", "must be from one second to ten years"));
        }
        if first.is_some_and(|first| first < 0 || Timestamp::from_millisecond(first).is_err()) {
            return Err(ArgumentError::new("anchorMs", "is not a time in Unix milliseconds"));
        }
        let every_ms = milliseconds(length);
        Ok(Self::Every { every_ms, anchor_ms: first.unwrap_or_else(|| now() + every_ms) })
    }

    /// By a cron expression of five fields, or of six with the seconds first. The default zone is this machine's.
    pub fn cron(expression: &str, zone: Option<&str>) -> Result<Self, ArgumentError> {
        parse_cron(expression)?;
        let zone = zone.map(time_zone).transpose()?.unwrap_or_else(TimeZone::system);
        // The name is stored, so that workers in other zones agree.
        let tz = match zone.iana_name() {
            Some(name) => name,
            None if zone.is_unknown() || zone.to_fixed_offset().ok() == Some(Offset::UTC) => "UTC",
            None => {
                let problem = "is needed, since this machine's zone has no name";
                return Err(ArgumentError::new("tz", problem));
            }
        };
        let expr = expression.split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(Self::Cron { expr, tz: tz.to_owned() })
    }

    /// The due times that are later than `after`, in order. It fails if this machine does not know the zone.
    pub(crate) fn times_after(
        &self,
        after: i64,
    ) -> Result<impl Iterator<Item = i64> + use<>, ArgumentError> {
        let rule = match self {
            Self::At { at } => {
                let at: Timestamp = at.parse().map_err(|error| ArgumentError::new("at", error))?;
                Rule::Once(at.as_millisecond())
            }
            Self::Every { every_ms, anchor_ms } => {
                Rule::Interval { length: *every_ms, first: *anchor_ms }
            }
            Self::Cron { expr, tz } => Rule::Cron(Box::new(parse_cron(expr)?), time_zone(tz)?),
        };
        let mut last = after;
        Ok(std::iter::from_fn(move || {
            last = rule.next_after(last)?;
            Some(last)
        }))
    }

    /// The first due time after `now`. It is an error if there is none.
    pub(crate) fn first_after(&self, now: i64) -> Result<i64, ArgumentError> {
        self.times_after(now)?.next().ok_or_else(|| match self {
            Self::At { at } => {
                let now = self.show(now);
                ArgumentError::new("at", format!("{at} is in the past; it is now {now}"))
            }
            _ => ArgumentError::new("cron", "no date to come fits this expression"),
        })
    }

    /// Writes a time as the clock of the schedule's zone shows it, or else that of this machine's.
    pub fn show(&self, time: i64) -> String {
        let zone = match self {
            Self::Cron { tz, .. } => TimeZone::get(tz).ok(),
            _ => None,
        };
        let time = timestamp(time).to_zoned_datetime(zone.unwrap_or_else(TimeZone::system));
        time.strftime("%a %Y-%m-%d %H:%M:%S %:z").to_string()
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At { at } => write!(formatter, "at {at}"),
            Self::Every { every_ms, .. } => {
                write!(formatter, "every {:#}", SignedDuration::from_millis(*every_ms))
            }
            Self::Cron { expr, tz } => write!(formatter, "{expr} ({tz})"),
        }
    }
}

/// A schedule that is ready to calculate with.
enum Rule {
    Once(i64),
    Interval { length: i64, first: i64 },
    Cron(Box<Cron>, TimeZone),
}

impl Rule {
    fn next_after(&self, after: i64) -> Option<i64> {
        match *self {
            Self::Once(time) => (time > after).then_some(time),
            Self::Interval { first, .. } if first > after => Some(first),
            Self::Interval { length, first } => {
                let into_interval = after.checked_sub(first)?.checked_rem(length)?;
                (after - into_interval).checked_add(length)
            }
            Self::Cron(ref cron, ref zone) => {
                let second = Timestamp::from_second(after.div_euclid(1000)).ok()?;
                let next =
                    cron.find_next_occurrence(&second.to_zoned_datetime(zone.clone()), false);
                Some(next.ok()?.timestamp().as_millisecond())
            }
        }
    }
}

fn timestamp(time: i64) -> Timestamp {
    Timestamp::from_millisecond(time).unwrap_or(Timestamp::MAX)
}

fn time_zone(name: &str) -> Result<TimeZone, ArgumentError> {
    TimeZone::get(name.trim()).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        let name = excerpt(name, 60);
        let problem =
            format!("{name:?} is not a time zone; give an IANA name, such as Asia/Shanghai");
        ArgumentError::new("tz", problem)
    })
}

fn parse_duration(text: &str) -> Option<SignedDuration> {
    let span: Span = text.trim().to_lowercase().parse().ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()
}

fn parse_time(text: &str, zone: TimeZone) -> Option<Timestamp> {
    if let Some(wait) = parse_duration(text) {
        return Timestamp::now().checked_add(wait).ok();
    }
    if let Ok(time) = text.parse() {
        return Some(time);
    }
    // A civil time would ignore the zone in `2031-05-04T09:00[Asia/Tokyo]`.
    if text.contains('[') {
        return Some(text.parse::<ZonedDateTime>().ok()?.timestamp());
    }
    zone.to_timestamp(text.parse::<DateTime>().ok()?).ok()
}

fn parse_cron(expression: &str) -> Result<Cron, ArgumentError> {
    let refuse = |cause: &str| {
        let given = excerpt(expression, 60);
        let form = "the fields are minute, hour, day, month and weekday, as in \"30 2 * * 1-5\"";
        let cause = cause.trim_end_matches('.');
        ArgumentError::new("cron", format!("{given:?} is not a cron expression ({cause}); {form}"))
    };
    if expression.len() > MAX_EXPRESSION_BYTES {
        return Err(refuse("it is over 500 bytes long"));
    }
    // As in Unix cron, a job that names its times of day runs once at each, whatever the clock does.
    // One with a `*` there follows real time.
    let fields: Vec<_> = expression.split_whitespace().collect();
    let time_of_day = &fields[..if fields.len() > 5 { 3 } else { fields.len().min(2) }];
    let follows_real_time = time_of_day.iter().any(|field| field.starts_with(['*', '@']));
    let rule = if follows_real_time { FixedTimeRule::SingleValue } else { FixedTimeRule::All };
    let parser = CronParser::builder().fixed_time_rule(rule).build();
    parser.parse(expression).map_err(|error| match error {
        CronError::InvalidPattern(cause) | CronError::ComponentError(cause) => refuse(&cause),
        error => refuse(&error.to_string()),
    })
}
