; probe: about: The smallest AMD kernel compiles.
; probe: toolchains: [llvm@15.., rocm]

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %o, i32 %n) {
  store i32 %n, ptr addrspace(1) %o
  ret void
}
