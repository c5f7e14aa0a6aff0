; probe: about: An alloca outside address space 5 must be rejected, not reach instruction selection.
; probe: toolchains: [llvm@16.., rocm]
; probe: expect: { outcome: rejected, message: alloca on amdgpu must be in addrspace(5) }
; probe: known: { on: [llvm@16..20, rocm@6.0..7.1], outcome: fatal-error, message: Cannot select }

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %o, i32 %n) {
  %b = alloca i32
  store volatile i32 %n, ptr %b
  ret void
}
