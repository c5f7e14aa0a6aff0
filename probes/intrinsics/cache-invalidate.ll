; probe: about: An intrinsic of older GPUs must compile or be refused cleanly on newer ones.
; probe: targets: [gfx90a, gfx942, gfx1036]
; probe: expect: clean
; probe: known:
; probe:   - { on: [llvm@15.., rocm@6.2..], target: gfx1036, outcome: crash }
; probe:   - { on: [llvm@20.., rocm@7.0..], target: gfx942, outcome: fatal-error, message: Cannot select }

declare void @llvm.amdgcn.buffer.wbinvl1()
define amdgpu_kernel void @probe() {
  call void @llvm.amdgcn.buffer.wbinvl1()
  ret void
}
