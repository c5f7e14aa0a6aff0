; probe: about: A cast between disjoint address spaces is poison, and may lie in dead code, so it must compile.
; probe: known: { on: [llvm@12..19, rocm@6.2..7.1], outcome: rejected, message: invalid addrspacecast }

target triple = "amdgcn-amd-amdhsa"

define void @probe(i32 addrspace(3)* %p) {
  %q = addrspacecast i32 addrspace(3)* %p to i32 addrspace(1)*
  store volatile i32 1, i32 addrspace(1)* %q
  ret void
}
