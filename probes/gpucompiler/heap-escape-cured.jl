# probe: about: With the callee inlined, the array stays on the stack.
# probe: check: { contains: kernel, forbids: "gc_pool_alloc|gc_small_alloc|gpu_malloc" }

using .Crossprobe

@inline total(v) = @inbounds v[1] + v[8]

function kernel(out, source)
    @inbounds for i in 1:length(out)
        v = MutableVector{8,Float32}(undef)
        for q in 1:8
            v[q] = source[q] * i
        end
        out[i] = total(v)
    end
    nothing
end

Crossprobe.compile(kernel, Tuple{DeviceVector{Float32},DeviceVector{Float32}})
