//! Talking to a service's API: retries, rate limits, paging and redirects.
//!
//! The token goes only to the origin of the API's own address, whatever a link or a redirect names.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, LINK, LOCATION};
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url, redirect};
use serde::de::DeserializeOwned;
use sha2::Digest;

use super::environment::variable;
use super::unpack::MAX_UNZIPPED;

/// A client that honours the proxy variables and the system's certificates.
pub fn client_builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .user_agent(concat!("crossprobe/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(20))
        .read_timeout(Duration::from_secs(180))
}

const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// GitHub's limits are hourly, and nobody wants to wait for that in silence.
const LONGEST_WAIT: Duration = Duration::from_secs(150);
const MAX_REDIRECTS: usize = 10;

/// Why one attempt failed.
pub enum Fault {
    /// Another may do better: after this long, if the server has said.
    Transient(anyhow::Error, Option<Duration>),
    Permanent(anyhow::Error),
}

impl From<reqwest::Error> for Fault {
    /// A signed address is as good as a token, so it is left out.
    fn from(error: reqwest::Error) -> Self {
        let is_ours = error.is_builder();
        let error = anyhow::Error::from(error.without_url());
        if is_ours {
            Self::Permanent(error)
        } else {
            Self::Transient(error, None)
        }
    }
}

/// An answer that asking again would not change.
#[derive(Debug, thiserror::Error)]
#[error("the server answered {status}{message}")]
pub struct Refusal {
    pub status: StatusCode,
    message: String,
}

pub async fn retrying<T>(attempt: impl AsyncFn() -> Result<T, Fault>) -> Result<T> {
    let mut failed = 0;
    loop {
        failed += 1;
        let (error, wait) = match attempt().await {
            Ok(value) => return Ok(value),
            Err(Fault::Permanent(error)) => return Err(error),
            Err(Fault::Transient(error, wait)) => (error, wait.unwrap_or_default()),
        };
        let wait = wait.max(FIRST_PAUSE * (1 << (failed - 1)));
        if wait > LONGEST_WAIT {
            bail!(
                "{error:#}; try again in {} minutes",
                wait.as_secs().div_ceil(60)
            );
        } else if failed == ATTEMPTS {
            return Err(error.context(format!("gave up after {ATTEMPTS} attempts")));
        }
        tracing::warn!("{error:#}; trying again in {:.1} s", wait.as_secs_f64());
        tokio::time::sleep(wait).await;
    }
}

/// The response, if it is a success.
pub async fn accepted(response: Response) -> Result<Response, Fault> {
    let (status, headers) = (response.status(), response.headers().clone());
    if status.is_success() {
        return Ok(response);
    }
    let body: serde_json::Value = response.json().await.unwrap_or_default();
    let message = body["message"]
        .as_str()
        .map(|text| format!(": {text:.200}"))
        .unwrap_or_default();
    let wait = rate_limit(status, &headers, &message);
    let refusal = anyhow::Error::from(Refusal { status, message });
    Err(match wait {
        Some(_) if status.is_client_error() => {
            Fault::Transient(refusal.context("the rate limit is spent"), wait)
        }
        _ if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT => {
            Fault::Transient(refusal, wait)
        }
        _ => Fault::Permanent(refusal),
    })
}

/// How long the server wants to be left alone. Buildkite counts seconds from now, and GitHub from 1970.
fn rate_limit(status: StatusCode, headers: &HeaderMap, message: &str) -> Option<Duration> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse::<u64>().ok();
    let if_spent = |prefix: &str| {
        number(&format!("{prefix}-reset"))
            .filter(|_| number(&format!("{prefix}-remaining")) == Some(0))
    };
    let now = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs();
    let is_limited =
        status == StatusCode::TOO_MANY_REQUESTS || message.to_lowercase().contains("rate limit");
    let unexplained = number("ratelimit-user-reset")
        .or(number("ratelimit-reset"))
        .unwrap_or(60);
    let seconds = number("retry-after")
        .or(if_spent("ratelimit")
            .max(if_spent("ratelimit-user"))
            .filter(|_| is_limited))
        .or(if_spent("x-ratelimit")
            .filter(|_| is_limited || status == StatusCode::FORBIDDEN)
            .map(|reset| reset.saturating_sub(now).saturating_add(1)))
        .or(is_limited.then_some(unexplained));
    seconds.map(Duration::from_secs)
}

/// The address in this variable, or the usual one.
pub fn endpoint(name: &str, usual: &str) -> Result<Url> {
    let url = variable(name)
        .as_deref()
        .unwrap_or(usual)
        .parse::<Url>()
        .ok();
    url.filter(|url| ["http", "https"].contains(&url.scheme()))
        .with_context(|| format!("{name} is not an address"))
}

/// A client that follows no redirect by itself.
pub fn client() -> Result<Client> {
    Ok(client_builder()
        .redirect(redirect::Policy::none())
        .build()?)
}

pub fn authorization(value: &str) -> Result<HeaderValue> {
    let mut value =
        HeaderValue::from_str(value).context("the token holds a character that no token has")?;
    value.set_sensitive(true);
    Ok(value)
}

/// What a download must hash to, in hexadecimal.
#[derive(Clone, Debug)]
pub enum Hash {
    Sha1(String),
    Sha256(String),
}

pub struct Api {
    client: Client,
    base: Url,
    /// The token is among them.
    headers: HeaderMap,
}

impl Api {
    pub fn new(
        base: Url,
        token: Option<&str>,
        headers: &[(&'static str, &'static str)],
    ) -> Result<Self> {
        let mut own = HeaderMap::new();
        headers
            .iter()
            .for_each(|(name, value)| _ = own.insert(*name, HeaderValue::from_static(value)));
        if let Some(token) = token {
            own.insert(AUTHORIZATION, authorization(&format!("Bearer {token}"))?);
        }
        Ok(Self {
            client: client()?,
            base,
            headers: own,
        })
    }

    /// The address of a resource. Each part stays one segment of the path.
    pub fn url<'p>(&self, parts: impl IntoIterator<Item = &'p str>, query: &[(&str, &str)]) -> Url {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .into_iter()
            .for_each(|mut path| _ = path.pop_if_empty());
        for part in parts {
            url.path_segments_mut()
                .into_iter()
                .for_each(|mut path| _ = path.push(part));
        }
        url.query_pairs_mut().extend_pairs(query);
        url
    }

    fn request(&self, url: &Url, may_identify: bool) -> RequestBuilder {
        let request = self.client.get(url.clone());
        if may_identify && url.origin() == self.base.origin() {
            request.headers(self.headers.clone())
        } else {
            request
        }
    }

    /// Follows redirects. A download's lead to signed addresses, which get no token even on the API's host.
    async fn get(&self, first: &Url, is_download: bool) -> Result<Response, Fault> {
        let (mut url, mut may_identify) = (first.clone(), true);
        for _ in 0..MAX_REDIRECTS {
            let response = self.request(&url, may_identify).send().await?;
            let location = response
                .headers()
                .get(LOCATION)
                .filter(|_| response.status().is_redirection());
            let Some(next) = location.and_then(|location| url.join(location.to_str().ok()?).ok())
            else {
                let has_lapsed =
                    is_download && url != *first && response.status() == StatusCode::FORBIDDEN;
                return match accepted(response).await {
                    // A signed address is good for a minute, and the next attempt gets a new one.
                    Err(Fault::Permanent(error)) if has_lapsed => Err(Fault::Transient(
                        anyhow!("the artifact's storage refused: {error}"),
                        None,
                    )),
                    other => other,
                };
            };
            may_identify &= !is_download && next.origin() == self.base.origin();
            url = next;
        }
        Err(Fault::Permanent(anyhow!(
            "the server redirects in a circle"
        )))
    }

    /// One page of a list, and the address of the next.
    pub async fn page<T: DeserializeOwned>(&self, url: &Url) -> Result<(T, Option<Url>)> {
        let (body, next) = retrying(async || {
            let response = self.get(url, false).await?;
            let links = response
                .headers()
                .get_all(LINK)
                .iter()
                .filter_map(|links| links.to_str().ok());
            let next = links
                .filter_map(next_link)
                .find_map(|link| response.url().join(link).ok());
            Ok((response.bytes().await?, next))
        })
        .await?;
        if next
            .as_ref()
            .is_some_and(|next| next.origin() != self.base.origin())
        {
            bail!("the next page of the list is on another host, which is not given the token");
        }
        Ok((
            serde_json::from_slice(&body)
                .context("the answer is not what the service's API gives")?,
            next,
        ))
    }

    /// Writes the file at `path`, and checks its hash.
    pub async fn download(&self, url: &Url, path: &Path, hash: Option<&Hash>) -> Result<()> {
        let local = |error: std::io::Error| Fault::Permanent(error.into());
        retrying(async || {
            let mut response = self.get(url, true).await?;
            let mut file = fs_err::File::create(path).map_err(local)?;
            let (mut sha1, mut sha256, mut size) = (sha1::Sha1::new(), sha2::Sha256::new(), 0);
            while let Some(chunk) = response.chunk().await? {
                size += chunk.len() as u64;
                if size > MAX_UNZIPPED.0 {
                    return Err(Fault::Permanent(anyhow!(
                        "it is larger than the limit of {MAX_UNZIPPED}"
                    )));
                }
                if let Some(Hash::Sha1(_)) = hash {
                    sha1.update(&chunk)
                } else {
                    sha256.update(&chunk)
                }
                file.write_all(&chunk).map_err(local)?;
            }
            let (kind, wanted, got) = match hash {
                None => return Ok(()),
                Some(Hash::Sha1(wanted)) => ("SHA-1", wanted, hex::encode(sha1.finalize())),
                Some(Hash::Sha256(wanted)) => ("SHA-256", wanted, hex::encode(sha256.finalize())),
            };
            let mismatch = anyhow!("its {kind} hash is {got}, and the service lists {wanted}");
            if got.eq_ignore_ascii_case(wanted) {
                Ok(())
            } else {
                Err(Fault::Transient(mismatch, None))
            }
        })
        .await
    }
}

/// From `<ADDRESS>; rel="next", <ADDRESS>; rel="last"`.
fn next_link(links: &str) -> Option<&str> {
    let mut links = links.split('<').filter_map(|link| link.split_once('>'));
    links
        .find(|(_, about)| about.replace('"', "").contains("rel=next"))
        .map(|(address, _)| address)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(status: u16, headers: &[(&'static str, &str)], message: &str) -> Option<u64> {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        rate_limit(
            StatusCode::from_u16(status).unwrap(),
            &headers.collect(),
            message,
        )
        .map(|wait| wait.as_secs())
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
        assert_eq!(wait(403, &[("retry-after", "7")], ""), Some(7));
        assert_eq!(
            wait(
                403,
                &[
                    ("x-ratelimit-remaining", "0"),
                    ("x-ratelimit-reset", "1700000000")
                ],
                ""
            ),
            Some(1)
        );
        assert_eq!(
            wait(403, &[], "You have exceeded a secondary rate limit"),
            Some(60)
        );
        assert_eq!(
            wait(
                403,
                &[("x-ratelimit-remaining", "999")],
                "Resource not accessible"
            ),
            None
        );
    }
}
