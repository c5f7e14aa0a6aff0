# probe: about: A small mutable array whose length is a run-time value needs the runtime to build its type.
# probe: expect: { outcome: rejected, message: call to jl_f_apply_type }

using .Crossprobe

function kernel(out, n)
    v = MutableVector{n,Float32}(undef)
    @inbounds v[1] = 1
    @inbounds out[1] = v[1]
    nothing
end

Crossprobe.compile(kernel, Tuple{DeviceVector{Float32},Int})
