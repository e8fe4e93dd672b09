//! HTTP, with a bound on every wait and every read.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use reqwest::{Response, Url};
use tokio::time::{Instant, timeout, timeout_at};

use crate::Provider;
use crate::failure::{Failure, Head, causes};
use crate::stall::StallWatch;
use crate::stream::ReplyStream;

/// An error is never longer than this in earnest, so the rest is not read.
const ERROR_BYTES: usize = 256 << 10;
/// How long the end of a body may lag behind its last event and still save the connection.
const LINGER: Duration = Duration::from_millis(50);

/// Posts `body`, or gets if there is none. Any status but success is a failure.
pub(crate) async fn send(
    provider: &Provider,
    url: Url,
    body: Option<Vec<u8>>,
) -> Result<Response, Failure> {
    let (endpoint, patience) = (&provider.server.endpoint, provider.server.stall_timeout);
    let headers = endpoint.headers(provider.key.as_deref())?;
    let request = match body {
        Some(body) => endpoint.client()?.post(url).body(body),
        None => endpoint.client()?.get(url),
    };
    let response = match timeout(patience, request.headers(headers).send()).await {
        Ok(Ok(response)) => response,
        Ok(Err(error)) => {
            let failure = Failure::transient(format!("cannot reach {}", endpoint.address()));
            let advice = "check that the server is running, and its baseUrl";
            return Err(failure.quoting(causes(error)).advising(advice));
        }
        Err(_) => {
            let awaited = format!("the response headers from {}", endpoint.address());
            return Err(Failure::stalled(patience, &awaited));
        }
    };
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let headers = response.headers();
    let head = Head {
        status: Some(status.as_u16()),
        retry_after: retry_after(headers, SystemTime::now()),
        should_retry: headers
            .get("x-should-retry")
            .and_then(|value| value.to_str().ok()?.parse().ok()),
        is_llama_server: headers.get("server").is_some_and(|name| name == "llama.cpp"),
    };
    let body = read_body(provider, response, ERROR_BYTES).await;
    let what = format!("HTTP {} from {}", status.as_u16(), endpoint.address());
    Err(Failure::from_body(what, head, &body))
}

/// Reads as much of a body as comes in time, and stops once it has `limit` bytes.
pub(crate) async fn read_body(
    provider: &Provider,
    mut response: Response,
    limit: usize,
) -> Vec<u8> {
    let deadline = Instant::now() + provider.server.stall_timeout;
    let mut body = Vec::new();
    while body.len() < limit
        && let Ok(Ok(Some(chunk))) = timeout_at(deadline, response.chunk()).await
    {
        body.extend_from_slice(&chunk);
    }
    body
}

/// Feeds the body to `stream` until it ends or stalls.
pub(crate) async fn read_events(
    provider: &Provider,
    mut response: Response,
    stream: &mut ReplyStream<'_>,
) -> Result<(), Failure> {
    let mut watch = StallWatch::new(provider.server.stall_timeout, Instant::now());
    while !stream.is_closed() {
        // A timeout never fires on a future that is ready, as it is under a flood of keep-alives.
        let in_time = Instant::now() < watch.deadline();
        let chunk = match timeout_at(watch.deadline(), response.chunk()).await {
            Ok(Ok(Some(chunk))) if in_time => chunk,
            Ok(Ok(None)) => return Ok(()),
            _ if stream.is_whole() => return Ok(()),
            Ok(Err(error)) => {
                return Err(Failure::transient("the stream broke off").quoting(causes(error)));
            }
            _ => return Err(watch.failure()),
        };
        let heard = stream.feed(&chunk)?;
        watch.hear(heard, Instant::now());
    }
    // A connection is reused only if its body was read to the end.
    let _ = timeout(LINGER, async { while let Ok(Some(_)) = response.chunk().await {} }).await;
    Ok(())
}

fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let text = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
    let span =
        |name, unit: f64| Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * unit).ok();
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    span("retry-after-ms", 0.001).or_else(|| span("retry-after", 1.0)).or_else(|| {
        // The server's own clock, where it shows it, is right even if ours is not.
        let now = date("date").unwrap_or(now);
        Some(date("retry-after")?.duration_since(now).unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_takes_seconds_and_dates() {
        let now = httpdate::parse_http_date("Sun, 06 Nov 1994 08:49:30 GMT").unwrap();
        let wait = |value: &str| {
            let headers =
                HeaderMap::from_iter([(reqwest::header::RETRY_AFTER, value.parse().unwrap())]);
            retry_after(&headers, now).map(|wait| wait.as_millis())
        };
        assert_eq!(wait("2"), Some(2000));
        assert_eq!(wait("0.5"), Some(500));
        assert_eq!(wait("Sun, 06 Nov 1994 08:49:37 GMT"), Some(7000));
        assert_eq!(wait("Sun, 06 Nov 1994 08:00:00 GMT"), Some(0));
        assert_eq!([wait("-1"), wait("NaN"), wait("1e300"), wait("soon")], [None; 4]);
    }
}
