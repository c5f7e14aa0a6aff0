//! An archive, by its address and SHA-256.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use super::Request;
use crate::base::http;
use crate::base::unpack::{self};
use crate::model::pin::Package;
use crate::model::{Events, Pin, TaskProgress};

const TRIES: u32 = 3;

pub async fn fetch(
    request: &Request<'_>,
    address: &str,
    pin: Option<Pin>,
    events: &Events,
) -> Result<Pin> {
    let url = url::Url::parse(address).with_context(|| format!("`{address}` is not a URL"))?;
    let name = url.path().rsplit('/').next().unwrap_or_default().to_owned();
    let expected = request
        .source
        .sha256
        .get(request.version)
        .context("the family gives no SHA-256 for this version")?
        .to_lowercase();
    if pin
        .iter()
        .flat_map(|pin| &pin.0)
        .any(|package| package.sha256 != expected)
    {
        bail!("{name} is pinned to another SHA-256 than its family gives");
    }
    let download = request.stage.join("download");
    let mut attempt = 1;
    let got = loop {
        match receive(&url, &download, |done, total| {
            events.task(request.title, TaskProgress::Bytes { done, total })
        })
        .await
        {
            Err(error) if attempt < TRIES && is_passing(&error) => {
                tokio::time::sleep(Duration::from_millis(500 << attempt)).await
            }
            result => break result.with_context(|| format!("cannot download {name}"))?,
        }
        attempt += 1;
    };
    if got != expected {
        bail!("{name} has the SHA-256 {got}, not {expected}");
    }
    let (files, shape) = (request.files(), request.source.unpack_options()?);
    tokio::task::spawn_blocking(move || unpack::any(&download, &files, &shape))
        .await?
        .with_context(|| format!("cannot unpack {name}"))?;
    let (name, version) = ("archive".to_owned(), request.version.to_string());
    Ok(Pin(vec![Package {
        file: name.clone(),
        name,
        version,
        sha256: got,
        ..Package::default()
    }]))
}

fn is_passing(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<reqwest::Error>()
        .is_some_and(|error| error.status().is_none_or(|status| status.is_server_error()))
}

/// Writes the file and returns its SHA-256.
async fn receive(
    url: &url::Url,
    path: &Path,
    progress: impl Fn(u64, Option<u64>),
) -> Result<String> {
    if let (Ok(local), "file") = (url.to_file_path(), url.scheme()) {
        let bytes = fs_err::read(local)?;
        fs_err::write(path, &bytes)?;
        return Ok(hex::encode(Sha256::digest(bytes)));
    }
    // The address may hold credentials, so errors go without it. The hash is of the bytes as they are stored.
    let asked = http::client_builder()
        .build()?
        .get(url.clone())
        .header("accept-encoding", "identity")
        .send()
        .await;
    let mut response = asked
        .and_then(reqwest::Response::error_for_status)
        .map_err(reqwest::Error::without_url)?;
    let (total, mut done) = (response.content_length(), 0);
    let (mut file, mut hasher) = (fs_err::File::create(path)?, Sha256::new());
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(reqwest::Error::without_url)?
    {
        done += chunk.len() as u64;
        if done.max(total.unwrap_or(0)) > unpack::MAX_TOOLCHAIN.0 {
            bail!("it is larger than the limit of {}", unpack::MAX_TOOLCHAIN);
        }
        hasher.update(&chunk);
        file.write_all(&chunk)?;
        progress(done, total);
    }
    Ok(hex::encode(hasher.finalize()))
}
