//! Data inside the page, which `load` in `reports/script/data.js` reads back.

use std::io::Write;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

/// This much stays plain JSON, so that a report of ordinary size can be searched with grep.
const PLAIN: usize = 1 << 20;

#[derive(Default)]
pub struct Blocks {
    pub text: String,
}

impl Blocks {
    /// Adds the value, unless all the blocks would then take more than `limit` bytes.
    pub fn add(&mut self, id: &str, value: &impl Serialize, limit: usize) -> Result<bool> {
        let json = serde_json::to_string(value)?;
        let (kind, content) = if self.text.len() + json.len() <= PLAIN {
            // Nothing but `<` can end a script element, and in JSON it can only be inside a string.
            ("json", json.replace('<', r"\u003c"))
        } else {
            let mut packer = GzEncoder::new(Vec::new(), Compression::new(2));
            packer.write_all(json.as_bytes())?;
            ("gzip", hex::encode(packer.finish()?))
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
