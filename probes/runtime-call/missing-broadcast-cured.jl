# probe: about: A loop over the values and a mask of their own calls nothing.
# probe: check: { matches: 'define .*_kernel_', forbids: 'call .*@i?jl_' }

using InteractiveUtils

function kernel(out, flags, present)
    @inbounds for i in 1:length(out)
        out[i] = present[i] & flags[i]
    end
    nothing
end

code_llvm(kernel, Tuple{Vector{Bool},Vector{Bool},Vector{Bool}})
