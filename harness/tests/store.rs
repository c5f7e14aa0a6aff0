//! The store, through a family of a matrix's own whose archive a local server hands out.

use std::sync::mpsc::{Receiver, channel};

use crate::support::{Ran, Sandbox};

/// A sandbox with its own store, a matrix, and the archive `mycc-1.10.tar.gz`. Requests for it are passed to the test.
fn served() -> (Sandbox, Receiver<tiny_http::Request>) {
    let sandbox = Sandbox::with(&[]);
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let address = server.server_addr().to_string();
    let (sender, requests) = channel();
    std::thread::spawn(move || {
        server
            .incoming_requests()
            .try_for_each(|request| sender.send(request).map_err(drop))
    });
    sandbox
        .write("mycc-1.10/bin/mycc", "#!/bin/sh\ngrep -q good \"$1\"\n")
        .write("a.my", "good");
    let hash = sandbox
        .shell("chmod +x mycc-1.10/bin/mycc; tar czf mycc-1.10.tar.gz mycc-1.10; sha256sum *.gz | cut -c-64")
        .stdout;
    let source = format!(
        "{{ url: 'http://{address}/mycc-{{version}}.tar.gz', strip: 1, sha256: {{ 1.10: {} }} }}",
        hash.trim()
    );
    sandbox.write("m.yaml", format!("families:\n  mycc:\n    sources: {source}\n    tools: {{ mycc: {{ probes: my, run: 'mycc {{file}}' }} }}\ntoolchains: mycc@1.10\nprobes: a.my\n"));
    (sandbox, requests)
}

fn start(sandbox: &Sandbox) -> std::process::Child {
    let mut command = sandbox.command("run m.yaml --store store --json");
    command
        .env("NO_PROXY", "127.0.0.1")
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap()
}

fn answer(sandbox: &Sandbox, request: tiny_http::Request) {
    request
        .respond(tiny_http::Response::from_data(
            std::fs::read(sandbox.path("mycc-1.10.tar.gz")).unwrap(),
        ))
        .unwrap();
}

#[test]
fn concurrent_runs_share_one_download_after_an_interrupted_one_and_then_work_offline() {
    let (sandbox, requests) = served();
    let mut interrupted = start(&sandbox);
    let unanswered = requests.recv().unwrap();
    interrupted
        .kill()
        .and_then(|()| interrupted.wait())
        .unwrap();
    drop(unanswered);
    assert_eq!(
        sandbox.run("toolchains list --store store --json").json()["toolchains"],
        serde_json::json!([])
    );

    let runs = [start(&sandbox), start(&sandbox), start(&sandbox)];
    answer(&sandbox, requests.recv().unwrap());
    for run in runs {
        assert_eq!(
            Ran::from(run.wait_with_output().unwrap())
                .exits(0)
                .column("toolchain"),
            ["mycc@1.10"]
        );
    }
    sandbox.run("run m.yaml --store store").exits(0);
    assert!(requests.try_recv().is_err());

    sandbox
        .run("toolchains remove mycc --matrix m.yaml --store store")
        .exits(0);
    sandbox
        .run("run m.yaml --store store --offline --json")
        .exits(1)
        .ends(&["broken"])
        .says("--offline");
}

#[test]
fn an_archive_with_another_hash_is_not_installed() {
    let (sandbox, requests) = served();
    let run = start(&sandbox);
    requests
        .recv()
        .unwrap()
        .respond(tiny_http::Response::from_string("something else"))
        .unwrap();
    Ran::from(run.wait_with_output().unwrap())
        .exits(1)
        .ends(&["broken"])
        .says("has the SHA-256");
    assert!(!sandbox.path("store/installs").exists());
}

#[test]
fn a_probe_does_not_wait_for_another_toolchain() {
    let (sandbox, requests) = served();
    sandbox.write(
        "m.yaml",
        sandbox
            .read("m.yaml")
            .replace("probes: a.my", "probes: [a.my, b.sh]"),
    );
    sandbox
        .write(
            "b.sh",
            format!("echo ran > {}\n", sandbox.path("fifo").display()),
        )
        .shell("mkfifo fifo")
        .exits(0);
    let run = start(&sandbox);
    assert_eq!(sandbox.read("fifo"), "ran\n");
    answer(&sandbox, requests.recv().unwrap());
    Ran::from(run.wait_with_output().unwrap()).exits(0);
}

#[test]
fn a_lock_file_pins_versions_and_bytes_and_names_no_address() {
    let sandbox = Sandbox::with(&["amdir-ok-gfx90a.ll"]);
    sandbox
        .write(
            "m.yaml",
            "toolchains: [llvm@19, rocm@6.4]\nprobes: '*.ll'\n",
        )
        .run("toolchains lock m.yaml")
        .exits(0);
    let text = sandbox.read("m.lock");
    assert!(
        !text.contains("://") && text.contains("llvm-tools-19.1.7"),
        "{text}"
    );
    sandbox.run("run m.yaml --offline").exits(0);

    let mut lock: serde_json::Value = serde_json::from_str(&text).unwrap();
    for pin in lock["pins"].as_object_mut().unwrap().values_mut() {
        let smallest = pin
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .min_by_key(|package| package["size"].as_u64())
            .unwrap();
        smallest["sha256"] = "0".repeat(64).into();
    }
    sandbox
        .write("m.lock", lock.to_string())
        .run("run m.yaml --json")
        .exits(1)
        .ends(&["broken", "broken"]);
    sandbox
        .write("m.lock", text)
        .write("m.yaml", "toolchains: llvm@18\nprobes: '*.ll'\n");
    sandbox
        .run("run m.yaml")
        .exits(2)
        .says("does not cover llvm@18");
}

#[test]
fn two_folders_are_two_toolchains_even_at_one_version() {
    let sandbox = Sandbox::with(&["amdir-ok-gfx90a.ll"]);
    sandbox
        .shell("for d in a b; do mkdir $d; ln -s $(crossprobe toolchains path llvm@19)/bin $d/bin; done")
        .exits(0);
    let ran = sandbox
        .shell("PATH=$PWD/a/bin:$PATH crossprobe try *.ll --on llvm@./a llvm@./b llvm@19 llvm@system --json")
        .exits(0);
    assert_eq!(
        ran.column("toolchain"),
        [
            "llvm@19.1.7=./a",
            "llvm@19.1.7=./b",
            "llvm@19.1.7",
            "llvm@19.1.7=system"
        ]
    );
}
