//! A stand-in on loopback for the API of Buildkite or GitHub.

use std::sync::{Arc, Mutex};

use serde_json::Value;

/// A request that the server has received.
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

struct Route {
    /// How the paths that it answers start.
    prefix: String,
    replies: Vec<Reply>,
}

#[derive(Default)]
struct State {
    routes: Vec<Route>,
    asked: Vec<Asked>,
}

impl State {
    fn next_reply(&mut self, path: &str) -> Reply {
        let mut routes = self.routes.iter_mut();
        let Some(route) = routes.rfind(|route| path.starts_with(&route.prefix)) else {
            return Reply::status(404);
        };
        if route.replies.len() > 1 {
            route.replies.remove(0)
        } else {
            route.replies[0].clone()
        }
    }
}

pub struct Server {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub fn start() -> Self {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let url = format!("http://{}", server.server_addr());
        let state = Arc::new(Mutex::new(State::default()));

        let shared = state.clone();
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                answer(&shared, request);
            }
        });
        Self { url, state }
    }

    /// Answers requests whose path starts with `prefix`: with these replies in turn, and from then
    /// on with the last. If several routes match, the one that was added last applies.
    pub fn on(&self, prefix: &str, replies: impl IntoIterator<Item = Reply>) -> &Self {
        let route = Route {
            prefix: prefix.to_owned(),
            replies: replies.into_iter().collect(),
        };
        self.state.lock().unwrap().routes.push(route);
        self
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.state.lock().unwrap().asked.clone()
    }
}

fn header(request: &tiny_http::Request, name: &'static str) -> Option<String> {
    let mut headers = request.headers().iter();
    let header = headers.find(|header| header.field.equiv(name))?;
    Some(header.value.to_string())
}

fn answer(state: &Mutex<State>, mut request: tiny_http::Request) {
    let asked = Asked {
        path: request.url().to_owned(),
        authorization: header(&request, "Authorization"),
        body: std::io::read_to_string(request.as_reader()).unwrap(),
    };
    let mut state = state.lock().unwrap();
    state.asked.push(asked);

    // GitHub refuses a client that does not name itself.
    let reply = match header(&request, "User-Agent") {
        Some(_) => state.next_reply(request.url()),
        None => Reply::status(403),
    };

    let mut response = tiny_http::Response::from_data(reply.body).with_status_code(reply.status);
    for (name, value) in reply.headers {
        response.add_header(tiny_http::Header::from_bytes(name, value).unwrap());
    }
    let _ = request.respond(response);
}
