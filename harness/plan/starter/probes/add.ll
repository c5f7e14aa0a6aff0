; probe: about: An addition compiles to an add instruction.
; probe: expect: pass
; probe: check: { matches: 'add[._]' }

define i32 @probe(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  ret i32 %sum
}
