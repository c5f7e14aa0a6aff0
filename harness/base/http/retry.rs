//! Which failed requests are tried again, and after how long.

use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use reqwest::header::HeaderMap;
use reqwest::{Response, StatusCode};

const MAX_ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// GitHub's limits are hourly, and nobody wants to wait for that in silence.
const LONGEST_WAIT: Duration = Duration::from_secs(150);
/// How many seconds to wait for a rate limit if the server does not say.
const DEFAULT_RATE_LIMIT_WAIT: u64 = 60;

/// Why one attempt failed.
pub enum Fault {
    /// Another attempt may succeed: after this long, if the server has said.
    Transient(anyhow::Error, Option<Duration>),
    Permanent(anyhow::Error),
}

impl From<reqwest::Error> for Fault {
    /// The address may hold a password or a signature, so it is left out.
    fn from(error: reqwest::Error) -> Self {
        let is_invalid_request = error.is_builder();
        let error = anyhow::Error::from(error.without_url());
        if is_invalid_request {
            Self::Permanent(error)
        } else {
            Self::Transient(error, None)
        }
    }
}

impl From<std::io::Error> for Fault {
    /// A local file cannot be read or written.
    fn from(error: std::io::Error) -> Self {
        Self::Permanent(error.into())
    }
}

/// An answer that is not a success. Callers tell by its status what went wrong.
#[derive(Debug, thiserror::Error)]
#[error("the server answered {status}{message}")]
pub struct Refusal {
    pub status: StatusCode,
    message: String,
}

/// Repeats an attempt after each transient fault, with a pause that doubles.
pub async fn retrying<T>(attempt: impl AsyncFn() -> Result<T, Fault>) -> Result<T> {
    let mut attempts = 0;
    let mut pause = FIRST_PAUSE;
    loop {
        attempts += 1;
        let (error, requested_wait) = match attempt().await {
            Ok(value) => return Ok(value),
            Err(Fault::Permanent(error)) => return Err(error),
            Err(Fault::Transient(error, wait)) => (error, wait.unwrap_or_default()),
        };

        let wait = requested_wait.max(pause);
        if wait > LONGEST_WAIT {
            let minutes = wait.as_secs().div_ceil(60);
            bail!("{error:#}; try again in {minutes} minutes");
        }
        if attempts == MAX_ATTEMPTS {
            return Err(error.context(format!("gave up after {MAX_ATTEMPTS} attempts")));
        }

        tracing::warn!("{error:#}; trying again in {:.1} s", wait.as_secs_f64());
        tokio::time::sleep(wait).await;
        pause *= 2;
    }
}

/// The response, if it is a success.
pub async fn accepted(response: Response) -> Result<Response, Fault> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }

    let headers = response.headers().clone();
    let body: serde_json::Value = response.json().await.unwrap_or_default();
    let message = match body["message"].as_str() {
        Some(text) => format!(": {text:.200}"),
        None => String::new(),
    };
    let wait = rate_limit(status, &headers, &message);
    let refusal = anyhow::Error::from(Refusal { status, message });

    if status.is_client_error() && wait.is_some() {
        let error = refusal.context("the rate limit is spent");
        Err(Fault::Transient(error, wait))
    } else if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT {
        Err(Fault::Transient(refusal, wait))
    } else {
        Err(Fault::Permanent(refusal))
    }
}

/// How long the server asks us to wait, if it does.
fn rate_limit(status: StatusCode, headers: &HeaderMap, message: &str) -> Option<Duration> {
    if let Some(seconds) = number(headers, "retry-after") {
        return Some(Duration::from_secs(seconds));
    }
    let is_limited =
        status == StatusCode::TOO_MANY_REQUESTS || message.to_lowercase().contains("rate limit");

    // Buildkite has two limits, and counts the seconds from now.
    let organization_reset = reset_if_spent(headers, "ratelimit");
    let user_reset = reset_if_spent(headers, "ratelimit-user");
    if is_limited && let Some(seconds) = organization_reset.max(user_reset) {
        return Some(Duration::from_secs(seconds));
    }

    // GitHub may answer 403, and counts the seconds from 1970.
    if (is_limited || status == StatusCode::FORBIDDEN)
        && let Some(reset) = reset_if_spent(headers, "x-ratelimit")
    {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let seconds = reset.saturating_sub(now.as_secs()).saturating_add(1);
        return Some(Duration::from_secs(seconds));
    }

    if !is_limited {
        return None;
    }
    let seconds = number(headers, "ratelimit-user-reset")
        .or(number(headers, "ratelimit-reset"))
        .unwrap_or(DEFAULT_RATE_LIMIT_WAIT);
    Some(Duration::from_secs(seconds))
}

/// The header `LIMIT-reset`, if `LIMIT-remaining` is zero.
fn reset_if_spent(headers: &HeaderMap, limit: &str) -> Option<u64> {
    if number(headers, &format!("{limit}-remaining"))? > 0 {
        return None;
    }
    number(headers, &format!("{limit}-reset"))
}

fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    let text = headers.get(name)?.to_str().ok()?;
    text.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(status: u16, headers: &[(&'static str, &str)], message: &str) -> Option<u64> {
        let status = StatusCode::from_u16(status).unwrap();
        let mut map = HeaderMap::new();
        for (name, value) in headers {
            map.insert(*name, value.parse().unwrap());
        }
        rate_limit(status, &map, message).map(|wait| wait.as_secs())
    }

    #[test]
    fn each_service_s_way_of_asking_for_a_pause_is_understood() {
        let buildkite = [
            ("ratelimit-remaining", "150"),
            ("ratelimit-reset", "3"),
            ("ratelimit-user-remaining", "0"),
            ("ratelimit-user-reset", "42"),
        ];
        assert_eq!(wait(429, &buildkite, ""), Some(42));
        assert_eq!(wait(404, &buildkite, ""), None);

        let spent = [
            ("x-ratelimit-remaining", "0"),
            ("x-ratelimit-reset", "1700000000"),
        ];
        let unspent = [("x-ratelimit-remaining", "999")];
        let secondary = "You have exceeded a secondary rate limit";
        assert_eq!(wait(403, &[("retry-after", "7")], ""), Some(7));
        assert_eq!(wait(403, &spent, ""), Some(1));
        assert_eq!(wait(403, &[], secondary), Some(60));
        assert_eq!(wait(403, &unspent, "Resource not accessible"), None);
    }
}
