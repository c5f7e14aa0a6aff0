//! Data inside the page, which `load` in `reports/script/data.js` reads back.

use std::io::Write;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

/// This much stays plain JSON, so that a report of ordinary size can be searched with grep.
const PLAIN_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Blocks {
    pub text: String,
}

impl Blocks {
    pub fn add(&mut self, id: &str, value: &impl Serialize) -> Result<()> {
        self.add_within(id, value, usize::MAX)?;
        Ok(())
    }

    /// Adds the value, unless all the blocks would then take more than `limit` bytes. Returns
    /// whether it was added.
    pub fn add_within(&mut self, id: &str, value: &impl Serialize, limit: usize) -> Result<bool> {
        let json = serde_json::to_string(value)?;
        let (kind, content) = if self.text.len() + json.len() <= PLAIN_BYTES {
            // Only `<` can end a script element, and in JSON it can only be inside a string.
            ("json", json.replace('<', r"\u003c"))
        } else {
            ("gzip", hex::encode(gzip(&json)?))
        };
        let block =
            format!("<script type=\"application/{kind}\" id=\"data-{id}\">{content}</script>\n");

        let fits = self.text.len() + block.len() <= limit;
        if fits {
            self.text.push_str(&block);
        }
        Ok(fits)
    }
}

fn gzip(text: &str) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(2));
    encoder.write_all(text.as_bytes())?;
    Ok(encoder.finish()?)
}
