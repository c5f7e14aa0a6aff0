//! Talking to a service's API: its token, redirects and paging.
//!
//! The token goes only to the origin of the API's own address, whatever a link or a redirect names.

use anyhow::{Context, Result, anyhow, bail};
use reqwest::header::{ACCEPT_ENCODING, AUTHORIZATION, HeaderMap, HeaderValue, LINK, LOCATION};
use reqwest::{Client, Response, StatusCode, Url};
use serde::de::DeserializeOwned;

use super::retry::{Fault, accepted, retrying};
use super::{authorization, client};

const MAX_REDIRECTS: usize = 10;

pub struct Api {
    client: Client,
    base: Url,
    /// The token is among them.
    headers: HeaderMap,
}

/// What a request is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Page,
    /// Its redirects lead to signed addresses, which get no token even on the API's host.
    Download,
}

impl Api {
    pub fn new(
        base: Url,
        token: Option<&str>,
        extra_headers: &[(&'static str, &'static str)],
    ) -> Result<Self> {
        let mut headers = HeaderMap::new();
        for (name, value) in extra_headers {
            headers.insert(*name, HeaderValue::from_static(value));
        }
        if let Some(token) = token {
            headers.insert(AUTHORIZATION, authorization(&format!("Bearer {token}"))?);
        }

        Ok(Self {
            client: client()?,
            base,
            headers,
        })
    }

    /// The address of a resource. Each part stays one segment of the path.
    pub fn url<'p>(&self, parts: impl IntoIterator<Item = &'p str>, query: &[(&str, &str)]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(parts);
        }
        url.query_pairs_mut().extend_pairs(query);
        url
    }

    /// One page of a list, and the address of the next.
    pub async fn page<T: DeserializeOwned>(&self, url: &Url) -> Result<(T, Option<Url>)> {
        let (body, next) = retrying(async || {
            let response = self.get(url, Purpose::Page).await?;
            let next = next_page(&response);
            Ok((response.bytes().await?, next))
        })
        .await?;

        if next.as_ref().is_some_and(|next| !self.is_own(next)) {
            bail!("the next page of the list is on another host, which is not given the token");
        }
        let page = serde_json::from_slice(&body)
            .context("the answer is not what the service's API gives")?;
        Ok((page, next))
    }

    /// One attempt, which follows redirects.
    pub(super) async fn get(&self, first: &Url, purpose: Purpose) -> Result<Response, Fault> {
        let mut url = first.clone();
        let mut sends_token = self.is_own(first);

        for _ in 0..=MAX_REDIRECTS {
            let mut request = self.client.get(url.clone());
            if sends_token {
                request = request.headers(self.headers.clone());
            }
            if purpose == Purpose::Download {
                // A hash is of the bytes as they are stored.
                request = request.header(ACCEPT_ENCODING, "identity");
            }
            let response = request.send().await?;

            if let Some(next) = redirect_target(&url, &response) {
                sends_token &= purpose == Purpose::Page && self.is_own(&next);
                url = next;
            } else if purpose == Purpose::Download && url != *first {
                return accepted_by_storage(response).await;
            } else {
                return accepted(response).await;
            }
        }
        let error = anyhow!("the server redirects in a circle");
        Err(Fault::Permanent(error))
    }

    fn is_own(&self, url: &Url) -> bool {
        url.origin() == self.base.origin()
    }
}

/// Where a redirect leads. A user and password in the address go along only within its origin.
fn redirect_target(from: &Url, response: &Response) -> Option<Url> {
    if !response.status().is_redirection() {
        return None;
    }
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    let mut target = from.join(location).ok()?;

    if target.origin() == from.origin() && target.username().is_empty() {
        target.set_username(from.username()).ok()?;
        target.set_password(from.password()).ok()?;
    }
    Some(target)
}

/// Like [`accepted`], for the signed address that a download was sent to. Such an address expires
/// within minutes, and the next attempt gets a new one.
async fn accepted_by_storage(response: Response) -> Result<Response, Fault> {
    let may_have_expired = response.status() == StatusCode::FORBIDDEN;
    match accepted(response).await {
        Err(Fault::Permanent(error)) if may_have_expired => {
            let error = anyhow!("the file's storage refused: {error}");
            Err(Fault::Transient(error, None))
        }
        other => other,
    }
}

fn next_page(response: &Response) -> Option<Url> {
    let headers = response.headers().get_all(LINK).iter();
    headers
        .filter_map(|links| next_link(links.to_str().ok()?))
        .find_map(|link| response.url().join(link).ok())
}

/// From `<ADDRESS>; rel="next", <ADDRESS>; rel="last"`.
fn next_link(links: &str) -> Option<&str> {
    for link in links.split('<') {
        if let Some((address, parameters)) = link.split_once('>')
            && parameters.replace('"', "").contains("rel=next")
        {
            return Some(address);
        }
    }
    None
}
