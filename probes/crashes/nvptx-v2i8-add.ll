; probe: about: Returning a sum of <2 x i8> crashed instruction selection.
; probe: targets: sm_70
; probe: known: { on: llvm@18.1.0..19.1.2, outcome: crash }

define <2 x i8> @probe(<2 x i8> %x) {
  %y = add <2 x i8> %x, <i8 1, i8 2>
  ret <2 x i8> %y
}
