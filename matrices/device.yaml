# Kernels that run on this machine's NVIDIA GPU. With `--require device`, a missing GPU fails the run.
toolchains: [cuda@system, cuda-driver@system, cuda-driver@595]
targets: native
tools: [nvcc, nvrtc]
variants:
  plain:
  memcheck: { sanitizer: memcheck }
probes: ../probes/device/*.{cu,ptx}
exclude:
  - { variant: memcheck, tool: [nvrtc, jit] }
