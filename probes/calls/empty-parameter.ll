; probe: about: A singleton that is passed by value has no bytes, and must compile or be refused cleanly.
; probe: expect: clean
; probe: known: { on: llvm@17.., target: sm_80, outcome: fatal-error, message: Empty parameter types }

define void @probe(i16* %a, {} %op) {
  store i16 1, i16* %a
  ret void
}
