//! HTTP: clients, retries, a service's API and downloads.

mod api;
mod download;
mod retry;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::header::HeaderValue;
use reqwest::{Client, ClientBuilder, Url, redirect};

use super::environment::variable;

pub use api::Api;
pub use download::{Download, Hash, download};
pub use retry::{Refusal, accepted, retrying};

/// A client that honours the proxy variables and the system's certificates.
pub fn client_builder() -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("crossprobe/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(20))
        .read_timeout(Duration::from_secs(180))
}

/// A client that follows no redirect by itself.
pub fn client() -> Result<Client> {
    let builder = client_builder().redirect(redirect::Policy::none());
    Ok(builder.build()?)
}

/// The address in this variable, or the usual one.
pub fn endpoint(name: &str, usual: &str) -> Result<Url> {
    let address = variable(name).unwrap_or_else(|| usual.to_owned());
    match Url::parse(&address) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => bail!("{name} is not an address"),
    }
}

/// A value for the `Authorization` header, which is never logged.
pub fn authorization(value: &str) -> Result<HeaderValue> {
    let mut value =
        HeaderValue::from_str(value).context("the token holds a character that no token has")?;
    value.set_sensitive(true);
    Ok(value)
}
