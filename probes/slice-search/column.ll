; probe: about: No pass removes the copy of a column that is only searched.
; probe: tools: opt
; probe: check: { contains: '@kernel', forbids: 'call .*@malloc' }
; probe: known: { on: llvm@12.., outcome: wrong-result }

target triple = "nvptx64-nvidia-cuda"

declare noalias i8* @malloc(i64)
declare void @llvm.memcpy.p0i8.p0i8.i64(i8*, i8*, i64, i1)

define i64 @search(float* %knots, i64 %rows, float %x) noinline {
entry:
  br label %next

next:
  %i = phi i64 [ 0, %entry ], [ %after, %next ]
  %at = getelementptr float, float* %knots, i64 %i
  %knot = load float, float* %at
  %after = add i64 %i, 1
  %below = fcmp ole float %knot, %x
  %inside = icmp ult i64 %after, %rows
  %again = and i1 %below, %inside
  br i1 %again, label %next, label %done

done:
  ret i64 %i
}

define ptx_kernel void @kernel(i64* %out, float* %column, i64 %rows, float %x) {
  %size = mul i64 %rows, 4
  %bytes = call i8* @malloc(i64 %size)
  %source = bitcast float* %column to i8*
  call void @llvm.memcpy.p0i8.p0i8.i64(i8* %bytes, i8* %source, i64 %size, i1 false)
  %copy = bitcast i8* %bytes to float*
  %found = call i64 @search(float* %copy, i64 %rows, float %x)
  store i64 %found, i64* %out
  ret void
}
