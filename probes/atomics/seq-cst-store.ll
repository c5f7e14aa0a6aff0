; probe: about: A sequentially consistent store compiles for Volta and later.
; probe: targets: sm_70
; probe: known: { on: llvm@12..19, outcome: fatal-error, message: Cannot select }

define void @probe(i32* %flag) {
  store atomic i32 1, i32* %flag seq_cst, align 4
  ret void
}
