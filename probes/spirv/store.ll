; probe: about: The smallest kernel gives SPIR-V that spirv-val accepts.
; probe: toolchains: llvm@20..
; probe: targets: spirv64
; probe: check: { contains: OpEntryPoint Kernel }

target triple = "spirv64-unknown-unknown"

define spir_kernel void @k(ptr addrspace(1) %o, i32 %n) {
  store i32 %n, ptr addrspace(1) %o
  ret void
}
