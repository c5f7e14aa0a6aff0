//! Downloading a file, within a limit on its size.

use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use bytesize::ByteSize;
use reqwest::Url;

use super::api::{Api, Purpose};
use super::retry::{Fault, retrying};
use crate::base::hash::{sha1_of_file, sha256_of_file};

pub struct Download<'a> {
    pub url: &'a Url,
    pub destination: &'a Path,
    pub limit: ByteSize,
    /// A file with another hash is taken to be damaged, and is downloaded again.
    pub hash: Option<&'a Hash>,
    /// Is told the bytes received so far, and the total if the server has said.
    pub progress: Option<&'a dyn Fn(u64, Option<u64>)>,
}

/// What a download must hash to, in hexadecimal.
#[derive(Clone, Debug)]
pub enum Hash {
    Sha1(String),
    Sha256(String),
}

/// Downloads from an address that the user gave, which needs no token and may be `file://`.
pub async fn download(download: &Download<'_>) -> Result<()> {
    let url = download.url;
    if url.scheme() == "file"
        && let Ok(path) = url.to_file_path()
    {
        return retrying(async || download.copy_from(&path).await).await;
    }
    Api::new(url.clone(), None, &[])?.download(download).await
}

impl Api {
    /// Downloads from an address that the service gave. It cannot name a file of this machine.
    pub async fn download(&self, download: &Download<'_>) -> Result<()> {
        retrying(async || download.receive_from(self).await).await
    }
}

impl Download<'_> {
    async fn receive_from(&self, api: &Api) -> Result<(), Fault> {
        let mut response = api.get(self.url, Purpose::Download).await?;
        let total = response.content_length();
        self.check_size(total.unwrap_or(0))?;

        let mut file = fs_err::File::create(self.destination)?;
        let mut received = 0;
        while let Some(chunk) = response.chunk().await? {
            received += chunk.len() as u64;
            self.check_size(received)?;
            file.write_all(&chunk)?;
            if let Some(progress) = self.progress {
                progress(received, total);
            }
        }
        self.check_hash().await
    }

    async fn copy_from(&self, path: &Path) -> Result<(), Fault> {
        // One byte past the limit is enough to know that the file is too large.
        let mut original = fs_err::File::open(path)?.take(self.limit.0 + 1);
        let mut copy = fs_err::File::create(self.destination)?;
        let size = std::io::copy(&mut original, &mut copy)?;

        self.check_size(size)?;
        self.check_hash().await
    }

    fn check_size(&self, bytes: u64) -> Result<(), Fault> {
        if bytes > self.limit.0 {
            let error = anyhow!("it is larger than the limit of {}", self.limit);
            return Err(Fault::Permanent(error));
        }
        Ok(())
    }

    async fn check_hash(&self) -> Result<(), Fault> {
        let Some(hash) = self.hash.cloned() else {
            return Ok(());
        };
        let path = self.destination.to_owned();
        let checked = tokio::task::spawn_blocking(move || hash.check(&path))
            .await
            .map_err(|error| Fault::Permanent(error.into()))?;
        checked.map_err(|error| Fault::Transient(error, None))
    }
}

impl Hash {
    fn check(&self, path: &Path) -> Result<()> {
        let (kind, expected, actual) = match self {
            Self::Sha1(expected) => ("SHA-1", expected, sha1_of_file(path)?),
            Self::Sha256(expected) => ("SHA-256", expected, sha256_of_file(path)?),
        };
        ensure!(
            actual.eq_ignore_ascii_case(expected),
            "its {kind} hash is {actual}, and the service lists {expected}"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tiny_http::{Header, Response, Server};

    use super::*;

    /// The text at the address, or the error's message.
    async fn text_at(address: &str, limit: u64) -> Result<String, String> {
        let folder = tempfile::tempdir().unwrap();
        let destination = folder.path().join("file");
        let request = Download {
            url: &address.parse().unwrap(),
            destination: &destination,
            limit: ByteSize(limit),
            hash: None,
            progress: None,
        };
        match download(&request).await {
            Ok(()) => Ok(std::fs::read_to_string(&destination).unwrap()),
            Err(error) => Err(format!("{error:#}")),
        }
    }

    /// Starts a server on loopback, and returns its host and port. It redirects `/to/HOST` to that
    /// host, and answers any other request with its `Authorization` header.
    fn serve() -> String {
        let server = Server::http("127.0.0.1:0").unwrap();
        let host = server.server_addr().to_string();
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let mut headers = request.headers().iter();
                let sent = headers.find(|header| header.field.equiv("Authorization"));
                let text = sent.map_or("anonymous", |header| header.value.as_str());
                let mut response = Response::from_string(text);
                if let Some(host) = request.url().strip_prefix("/to/") {
                    let location = Header::from_bytes("Location", format!("http://{host}/"));
                    response = response.with_status_code(302);
                    response.add_header(location.unwrap());
                }
                request.respond(response).unwrap();
            }
        });
        host
    }

    #[tokio::test]
    async fn the_limit_holds_for_servers_and_for_files() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "anonymous").unwrap();
        let local = format!("file://{}", file.path().display());
        let served = format!("http://{}/", serve());

        for address in [local, served] {
            assert_eq!(text_at(&address, 9).await.unwrap(), "anonymous");
            let error = text_at(&address, 8).await.unwrap_err();
            assert_eq!(error, "it is larger than the limit of 8 B");
        }
    }

    #[tokio::test]
    async fn a_password_follows_a_redirect_only_within_its_origin() {
        let own = serve();
        let other = serve();

        let within = format!("http://me:pw@{own}/to/{own}");
        assert_eq!(text_at(&within, 99).await.unwrap(), "Basic bWU6cHc=");
        let away = format!("http://me:pw@{own}/to/{other}");
        assert_eq!(text_at(&away, 99).await.unwrap(), "anonymous");
    }
}
