//! The steps that are generated for Buildkite.

use serde_json::json;

use crate::support::Sandbox;

#[test]
fn a_step_is_retried_for_a_lost_agent_and_not_for_a_timeout() {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("ok.sh", "true\n");
    sandbox.write("m.yaml", "probes: ok.sh\n");

    let pipeline = sandbox.run("ci buildkite m.yaml").exits(0).json();
    let steps = pipeline["steps"].as_array().unwrap();
    assert_eq!(steps.len(), 2);

    // Both end with -1. A timeout has the signal reason `cancel`.
    let only_rule = json!([{ "exit_status": -1, "signal_reason": "none", "limit": 2 }]);
    for step in steps {
        assert_eq!(step["retry"]["automatic"], only_rule);
    }
}
