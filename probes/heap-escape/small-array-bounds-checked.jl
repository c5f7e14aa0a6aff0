# probe: about: Forced bounds checks, as under Pkg.test, let the cured array escape into a BoundsError.
# probe: flags: --check-bounds=yes
# probe: check: { matches: 'define .*_kernel_', forbids: 'call .*(gc_pool_alloc|gc_small_alloc|alloc_array|alloc_genericmemory)' }
# probe: known: { on: julia@1.10.., outcome: wrong-result, message: _alloc }

using InteractiveUtils

mutable struct Small
    data::NTuple{8,Float32}
end
@inline function Base.getindex(v::Small, i::Int)
    @boundscheck 1 <= i <= 8 || throw(BoundsError(v, i))
    GC.@preserve v unsafe_load(Ptr{Float32}(pointer_from_objref(v)), i)
end

@inline total(v, i) = @inbounds v[1] + v[i]

function kernel(out, x, i)
    v = Small(ntuple(q -> q * x, Val(8)))
    unsafe_store!(out, total(v, i))
    nothing
end

code_llvm(kernel, Tuple{Ptr{Float32},Float32,Int})
