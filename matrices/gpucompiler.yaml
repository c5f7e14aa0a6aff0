# Julia kernels, compiled by GPUCompiler with no GPU. Setting their project up needs Julia's package registry.
toolchains: [julia@1.12]
targets: [gfx90a, sm_80]
project: ../probes/gpucompiler
variants:
  local: { env: { CI: null } }
  # GPUCompiler then runs LLVM's verifier before its own checks.
  ci: { env: { CI: "true" } }
probes:
  - ../probes/gpucompiler/*.jl
