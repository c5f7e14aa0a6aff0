//! A stand-in on loopback for the API of Buildkite or GitHub.

use std::sync::{Arc, Mutex};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Asked {
    /// With its query.
    pub path: String,
    pub authorization: Option<String>,
    pub body: String,
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: Vec::new(),
        }
    }

    pub fn bytes(body: impl Into<Vec<u8>>) -> Self {
        Self {
            body: body.into(),
            ..Self::status(200)
        }
    }

    pub fn json(body: Value) -> Self {
        Self::bytes(body.to_string())
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }
}

#[derive(Default)]
struct State {
    routes: Vec<(String, Vec<Reply>)>,
    asked: Vec<Asked>,
}

pub struct Server {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub fn start() -> Self {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let (url, state) = (
            format!("http://{}", server.server_addr()),
            Arc::<Mutex<State>>::default(),
        );
        let shared = state.clone();
        std::thread::spawn(move || {
            server
                .incoming_requests()
                .for_each(|request| answer(&shared, request))
        });
        Self { url, state }
    }

    /// Gives these replies in turn, and then the last again, to requests that start so. A later route wins.
    pub fn on(&self, start: &str, replies: impl IntoIterator<Item = Reply>) -> &Self {
        self.state
            .lock()
            .unwrap()
            .routes
            .push((start.to_owned(), replies.into_iter().collect()));
        self
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.state.lock().unwrap().asked.clone()
    }
}

fn answer(state: &Mutex<State>, mut request: tiny_http::Request) {
    let header = |name| {
        request
            .headers()
            .iter()
            .find(|own| own.field.equiv(name))
            .map(|own| own.value.to_string())
    };
    let (authorization, agent) = (header("Authorization"), header("User-Agent"));
    let body = std::io::read_to_string(request.as_reader()).unwrap();
    let mut state = state.lock().unwrap();
    state.asked.push(Asked {
        path: request.url().to_owned(),
        authorization,
        body,
    });
    let reply = match state
        .routes
        .iter_mut()
        .rfind(|(start, _)| request.url().starts_with(start.as_str()))
    {
        _ if agent.is_none() => Reply::status(403),
        Some((_, replies)) if replies.len() > 1 => replies.remove(0),
        Some((_, replies)) => replies[0].clone(),
        None => Reply::status(404),
    };
    let mut response = tiny_http::Response::from_data(reply.body).with_status_code(reply.status);
    for (name, value) in reply.headers {
        response.add_header(tiny_http::Header::from_bytes(name, value).unwrap());
    }
    let _ = request.respond(response);
}
