# Every probe runs on each toolchain that can compile it, for each target that suits.
toolchains: [llvm@20..21]    # or cuda@12.6..13.2, rocm@6.4..7.2, julia@1.12, llvm@./build, cuda@system
targets: [gfx90a, sm_80]
variants:                    # optional: each cell runs once under each
  local: { env: { CI: null } }
  ci: { env: { CI: "true" } }
timeout: 60s
probes:
  - probes/**/*
