# probe: about: A function barrier makes the singleton concrete where it is preserved.

@noinline launch(op, a) = (a[1] = op(a[1], Int16(1)); nothing)
@inline function preserving_launch(op::F, a) where {F}
    GC.@preserve a op launch(op, a)
end
function caller(a)
    for op in (max, min)
        preserving_launch(op, a)  # split per type, so op is concrete where it is preserved
    end
    a
end
@assert caller(Int16[5]) == Int16[1]
println("ok")
