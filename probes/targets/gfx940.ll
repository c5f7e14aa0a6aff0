; probe: about: LLVM 15 added gfx940 and LLVM 21 removed it; llc then ignores the name and exits 0.
; probe: targets: gfx940
; probe: known: { on: [llvm@12..14, llvm@21.., rocm@7.2..], outcome: unsupported }

define amdgpu_kernel void @probe(i32 addrspace(1)* %out) {
  store i32 1, i32 addrspace(1)* %out
  ret void
}
