; probe: about: Pascal has no memory model, so the same store must be emulated or refused cleanly.
; probe: targets: sm_60
; probe: expect: clean
; probe: known: { on: llvm@12.., outcome: fatal-error }

define void @probe(i32* %flag) {
  store atomic i32 1, i32* %flag seq_cst, align 4
  ret void
}
