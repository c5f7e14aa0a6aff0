# probe: about: A small mutable array whose length is a run-time value is built by a dynamic call.
# probe: expect: { outcome: rejected, message: unsupported dynamic function invocation }

using .Crossprobe

function kernel(out, n)
    v = MutableVector{n,Float32}(undef)
    @inbounds v[1] = 1
    @inbounds out[1] = v[1]
    nothing
end

Crossprobe.compile(kernel, Tuple{DeviceVector{Float32},Int})
