# probe: about: A broadcast over Union{Missing,Bool} calls the runtime, which a GPU does not have.
# probe: check: { matches: 'define .*_kernel_', forbids: 'call .*@i?jl_' }
# probe: known: { on: julia@1.10.., outcome: wrong-result }

using InteractiveUtils

function kernel(out, flags)
    @inbounds out .= flags .| true
    nothing
end

code_llvm(kernel, Tuple{Vector{Union{Missing,Bool}},Vector{Union{Missing,Bool}}})
