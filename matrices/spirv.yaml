# The SPIR-V probes of nightly.yaml. spirv-val checks each module.
toolchains: [llvm@20..22]
targets: [spirv64]
probes:
  - ../probes/spirv/*
