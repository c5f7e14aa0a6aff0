; probe: about: More local memory than the GPU has is rejected.
; probe: toolchains: [llvm@15.., rocm]
; probe: tools: [llc, libllvm, comgr]
; probe: expect: { outcome: rejected, message: exceeds limit }

target triple = "amdgcn-amd-amdhsa"
@s = addrspace(3) global [100000 x i8] undef
define amdgpu_kernel void @k(ptr addrspace(1) %o, i32 %n) {
  %p = getelementptr i8, ptr addrspace(3) @s, i32 %n
  store volatile i8 1, ptr addrspace(3) %p
  ret void
}
