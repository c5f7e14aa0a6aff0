; probe: about: Invalid IR is reported as invalid input, without an abort.
; probe: toolchains: [llvm@15.., rocm]
; probe: expect: { outcome: rejected, message: does not dominate all uses }

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %o, i32 %n) {
  %a = add i32 %b, 1
  %b = add i32 %n, 1
  store i32 %a, ptr addrspace(1) %o
  ret void
}
