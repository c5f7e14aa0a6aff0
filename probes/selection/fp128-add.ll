; probe: about: No GPU has fp128, so an addition must be expanded or refused cleanly.
; probe: expect: clean
; probe: known: { on: [llvm@12.., rocm@6.2..], outcome: fatal-error, message: unsupported lib }

target triple = "amdgcn-amd-amdhsa"

define void @probe(fp128 addrspace(1)* %pa, fp128 addrspace(1)* %pb, fp128 addrspace(1)* %out) {
  %a = load fp128, fp128 addrspace(1)* %pa
  %b = load fp128, fp128 addrspace(1)* %pb
  %r = fadd fp128 %a, %b
  store fp128 %r, fp128 addrspace(1)* %out
  ret void
}
