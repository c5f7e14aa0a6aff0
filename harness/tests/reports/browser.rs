//! Headless Chromium, driven over WebDriver on the loopback interface.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use reqwest::Method;
use serde_json::{Value, json};

pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
pub const RIGHT: &str = "\u{e014}";
pub const DOWN: &str = "\u{e015}";

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,900";

pub struct Browser {
    driver: Child,
    address: String,
    client: reqwest::Client,
    runtime: tokio::runtime::Runtime,
    _scratch: tempfile::TempDir,
}

impl Browser {
    /// None, with the test reported as skipped, where there is no browser.
    pub fn start() -> Option<Self> {
        let browser = ["chromium", "chromium-browser", "google-chrome"]
            .iter()
            .find_map(|name| which::which(name).ok());
        let (Some(browser), Ok(driver)) = (browser, which::which("chromedriver")) else {
            crate::support::skip("chromium with chromedriver");
            return None;
        };
        let scratch = tempfile::tempdir().unwrap();
        let mut driver = Command::new(driver);
        driver
            .arg("--port=0")
            .env("TMPDIR", scratch.path())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut driver = driver.spawn().unwrap();
        let mut lines = BufReader::new(driver.stdout.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let port = lines.find_map(|line| {
            line.split_once("successfully on port ")?
                .1
                .trim_end_matches('.')
                .parse::<u16>()
                .ok()
        });
        std::thread::spawn(move || lines.count());
        let mut started = Self {
            driver,
            address: format!(
                "http://127.0.0.1:{}/session",
                port.expect("chromedriver did not start")
            ),
            client: reqwest::Client::builder().no_proxy().build().unwrap(),
            runtime: tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap(),
            _scratch: scratch,
        };
        let as_root = rustix::process::geteuid()
            .is_root()
            .then_some("--no-sandbox");
        let options = json!({ "binary": browser, "args": FLAGS.split_whitespace().chain(as_root).collect::<Vec<_>>() });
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
        self.post(
            "/url",
            json!({ "url": format!("{}#{state}", url::Url::from_file_path(file).unwrap()) }),
        );
        self.wait_for("html[data-ready]");
    }

    /// The path of the first element that fits, once there is one.
    #[track_caller]
    pub fn wait_for(&self, selector: &str) -> String {
        let found = self.post(
            "/element",
            json!({ "using": "css selector", "value": selector }),
        );
        format!(
            "/element/{}",
            found
                .as_object()
                .unwrap()
                .values()
                .next()
                .unwrap()
                .as_str()
                .unwrap()
        )
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.post(&format!("{}/click", self.wait_for(selector)), json!({}));
    }

    /// Presses each key, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key })));
        let keyboard =
            json!({ "type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>() });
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
        let texts = self.value(&format!(
            r"{visible}.map(one => (one.innerText ?? one.textContent).replace(/\s+/g, ' ').trim())"
        ));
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
