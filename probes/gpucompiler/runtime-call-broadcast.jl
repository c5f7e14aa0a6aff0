# probe: about: A broadcast over Union{Missing,Bool} reaches the runtime, and must be rejected cleanly.
# probe: expect: { outcome: rejected, message: InvalidIRError }
# probe: known: { target: gfx90a, variant: ci, outcome: verifier-abort }

using .Crossprobe

function kernel(out, flags, present)
    values = ifelse.(present, flags, missing)
    @inbounds out[1] = coalesce(values[1] | true, false)
    nothing
end

Crossprobe.compile(kernel, Tuple{DeviceVector{Bool},DeviceVector{Bool},DeviceVector{Bool}})
