; probe: about: Invalid debug info is dropped with a complaint, and the code still compiles.
; probe: targets: sm_80
; probe: check: { printed: true, contains: ignoring invalid debug info }

define void @probe() !dbg !1 {
  ret void
}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DISubprogram(name: "probe", spFlags: DISPFlagDefinition)
