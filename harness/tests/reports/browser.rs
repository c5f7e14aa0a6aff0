//! Headless Chromium, driven over WebDriver on the loopback interface.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::skip;

pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
pub const RIGHT: &str = "\u{e014}";
pub const DOWN: &str = "\u{e015}";

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--window-size=1280,900",
];

pub struct Browser {
    driver: Child,
    address: String,
    client: reqwest::Client,
    runtime: tokio::runtime::Runtime,
    _scratch: tempfile::TempDir,
}

/// Reads the driver's output up to its port. A thread drains the rest, so that it never blocks.
fn announced_port(driver: &mut Child) -> Option<u16> {
    let mut lines = BufReader::new(driver.stdout.take()?)
        .lines()
        .map_while(Result::ok);
    let port = lines.find_map(|line| {
        let (_, port) = line.split_once("successfully on port ")?;
        port.trim_end_matches('.').parse().ok()
    });
    std::thread::spawn(move || lines.count());
    port
}

impl Browser {
    /// None, with the test reported as skipped, where there is no browser.
    pub fn start() -> Option<Self> {
        let browser = ["chromium", "chromium-browser", "google-chrome"]
            .iter()
            .find_map(|name| which::which(name).ok());
        let (Some(browser), Ok(driver)) = (browser, which::which("chromedriver")) else {
            skip("chromium with chromedriver");
            return None;
        };

        let scratch = tempfile::tempdir().unwrap();
        let mut driver = Command::new(driver)
            .arg("--port=0")
            .env("TMPDIR", scratch.path())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let port = announced_port(&mut driver).expect("chromedriver did not start");
        let mut started = Self {
            driver,
            address: format!("http://127.0.0.1:{port}/session"),
            client: reqwest::Client::builder().no_proxy().build().unwrap(),
            runtime: tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap(),
            _scratch: scratch,
        };

        let mut flags = FLAGS.to_vec();
        if rustix::process::geteuid().is_root() {
            flags.push("--no-sandbox");
        }
        let options = json!({ "binary": browser, "args": flags });
        let wanted = json!({ "goog:chromeOptions": options, "timeouts": { "implicit": 60_000 } });
        let session = started.post("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        started.address += &format!("/{}", session["sessionId"].as_str().unwrap());
        Some(started)
    }

    fn send(&self, method: Method, path: &str, body: &Value) -> reqwest::Result<Value> {
        let request = self
            .client
            .request(method, format!("{}{path}", self.address))
            .json(body);
        self.runtime
            .block_on(async { request.send().await?.json().await })
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let mut answer = self.send(Method::POST, path, &body).unwrap();
        assert!(
            answer["value"]["error"].is_null(),
            "{path} {body}: {}",
            answer["value"]["message"]
        );
        answer["value"].take()
    }

    /// Loads a report afresh, and waits until it is drawn. `state` is what follows the `#`.
    #[track_caller]
    pub fn open(&self, file: &Path, state: &str) {
        self.post("/url", json!({ "url": "about:blank" }));
        let url = url::Url::from_file_path(file).unwrap();
        self.post("/url", json!({ "url": format!("{url}#{state}") }));
        self.wait_for("html[data-ready]");
    }

    /// The path of the first element that fits, once there is one.
    #[track_caller]
    pub fn wait_for(&self, selector: &str) -> String {
        let found = self.post(
            "/element",
            json!({ "using": "css selector", "value": selector }),
        );
        let id = found.as_object().unwrap().values().next().unwrap();
        format!("/element/{}", id.as_str().unwrap())
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.post(&format!("{}/click", self.wait_for(selector)), json!({}));
    }

    /// Presses each key, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let mut strokes = Vec::new();
        for key in keys.chars() {
            strokes.push(json!({ "type": "keyDown", "value": key }));
            strokes.push(json!({ "type": "keyUp", "value": key }));
        }
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": strokes });
        self.post("/actions", json!({ "actions": [keyboard] }));
    }

    /// The value of an expression in the page.
    #[track_caller]
    pub fn value(&self, expression: &str) -> Value {
        self.post(
            "/execute/sync",
            json!({ "script": format!("return {expression}"), "args": [] }),
        )
    }

    /// The text of each visible element that fits, with its spaces collapsed.
    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let visible = format!(
            "[...document.querySelectorAll({})].filter(one => one.checkVisibility())",
            json!(selector)
        );
        let text = r"(one.innerText ?? one.textContent).replace(/\s+/g, ' ').trim()";
        let texts = self.value(&format!("{visible}.map(one => {text})"));
        serde_json::from_value(texts).unwrap()
    }

    /// A command of Chromium's own protocol, such as one that emulates a phone.
    pub fn emulate(&self, command: &str, parameters: Value) {
        self.post(
            "/goog/cdp/execute",
            json!({ "cmd": format!("Emulation.{command}"), "params": parameters }),
        );
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.send(Method::DELETE, "", &json!({}));
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
