//! A hint fits the stack trace that it is given for.

use crate::support::Sandbox;

#[test]
fn a_hint_advises_nothing_that_is_in_use_or_cannot_help() {
    for (callee, called, fitting, unfitting) in [
        (
            "ijl_alloc_string",
            "string throw_setindex_mismatch setindex!",
            "element by",
            "skip",
        ),
        (
            "ijl_alloc_string",
            "string throwdm materialize!",
            "as a loop",
            "@inbounds",
        ),
        (
            "ijl_alloc_string",
            "string error",
            "constant message",
            "element by",
        ),
        (
            "ijl_alloc_array_1d",
            "similar getindex view",
            "own indices",
            "take a view",
        ),
        ("ijl_gc_pool_alloc", "MArray", "escapes", "use a tuple"),
        ("ijl_apply_generic", "helper", "inferable", "Val"),
    ] {
        let mut log = format!(
            "ERROR: InvalidIRError: compiling kernel() resulted in invalid LLVM IR\n\
             Reason: unsupported call to the Julia runtime (call to {callee})\nStacktrace:\n"
        );
        for function in called.split(' ') {
            log += &format!(" [1] {function}\n   @ ./base.jl:1\n");
        }
        log += " [2] kernel\n   @ /src/probe.jl:8\n";

        let sandbox = Sandbox::with(&[]);
        sandbox.write("log.txt", log);
        let shown = sandbox.run("classify log.txt").says(fitting).stdout;
        assert!(!shown.contains(unfitting), "{shown}");
    }
}
