; probe: about: A search through a pointer into the matrix needs no copy, on the heap or the stack.
; probe: check: { contains: .entry kernel, lacks: [malloc, __local_depot] }

target triple = "nvptx64-nvidia-cuda"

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
  %found = call i64 @search(float* %column, i64 %rows, float %x)
  store i64 %found, i64* %out
  ret void
}
