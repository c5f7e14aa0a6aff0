; probe: about: LLVM 20 and ROCm 6.4 added gfx950.
; probe: targets: gfx950
; probe: known: { on: [llvm@12..19, rocm@6.2..6.3], outcome: unsupported }

define amdgpu_kernel void @probe(i32 addrspace(1)* %out) {
  store i32 1, i32 addrspace(1)* %out
  ret void
}
