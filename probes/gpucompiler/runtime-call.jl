# probe: about: A call into the runtime must be rejected cleanly. On AMD, CI=true runs the verifier first, and it aborts.
# probe: expect: { outcome: rejected, message: call to ijl_alloc_string }
# probe: known: { target: gfx90a, variant: ci, outcome: verifier-abort }

using .Crossprobe

function kernel(out, n)
    text = ccall(:jl_alloc_string, Ref{String}, (Csize_t,), n % Csize_t)
    @inbounds out[1] = sizeof(text)
    nothing
end

Crossprobe.compile(kernel, Tuple{DeviceVector{Int},Int})
