# What `crossprobe run` runs with no matrix: a few real bugs, each on a version that has it and one that does not.
toolchains: [llvm@18.1.8, llvm@21.1.8, cuda@12.6.85, cuda@12.9.86, rocm@6.4.4, rocm@7.2.2]
targets: [gfx90a, sm_80]
probes:
  - ../probes/baseline/store.ll
  - ../probes/baseline/axpy.cu
  - ../probes/diagnostics/use-before-definition.ll
  - ../probes/diagnostics/throw.cu
  - ../probes/selection/generic-alloca.ll
  - ../probes/verifier/no-unique-address-padding.cu
  - ../probes/crashes/nvptx-v2i8-add.ll
