# probe: about: GC.@preserve of a union of singletons segfaults code generation, with no package loaded.
# probe: known: { on: julia@1.12.., outcome: crash }

@noinline launch(op, a) = (a[1] = op(a[1], Int16(1)); nothing)
function caller(a)
    for op in (max, min)          # op::Union{typeof(max),typeof(min)}
        GC.@preserve a op begin
            launch(op, a)
        end
    end
    a
end
@assert caller(Int16[5]) == Int16[1]
println("ok")
