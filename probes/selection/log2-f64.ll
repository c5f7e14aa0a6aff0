; probe: about: log2 of a double has neither an instruction nor a library to call, and must be refused cleanly.
; probe: expect: { outcome: rejected, message: no libcall available for flog2 }
; probe: known:
; probe:   - { on: [llvm@12..18, rocm@6.2..6.3], outcome: fatal-error }
; probe:   - { on: llvm@22.., target: sm_80, outcome: fatal-error, message: Cannot select }

declare double @llvm.log2.f64(double)
define void @probe(double addrspace(1)* %pa, double addrspace(1)* %out) {
  %a = load double, double addrspace(1)* %pa
  %r = call double @llvm.log2.f64(double %a)
  store double %r, double addrspace(1)* %out
  ret void
}
