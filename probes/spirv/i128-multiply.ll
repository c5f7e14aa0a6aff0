; probe: about: SPIR-V has no 128-bit integers, so they must be split or refused cleanly.
; probe: toolchains: llvm@20..
; probe: targets: spirv64
; probe: expect: clean
; probe: known: { on: llvm@20.., outcome: fatal-error }

target triple = "spirv64-unknown-unknown"

define spir_kernel void @k(ptr addrspace(1) %o, i32 %n) {
  %x = load i128, ptr addrspace(1) %o
  %y = mul i128 %x, %x
  store i128 %y, ptr addrspace(1) %o
  ret void
}
