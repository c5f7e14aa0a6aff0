"""
Compiles a kernel with GPUCompiler for the cell's target, with no GPU. crossprobe loads this module before
any probe that names it.

    using .Crossprobe
    kernel(out, x) = (@inbounds out[1] = x; nothing)
    Crossprobe.compile(kernel, Tuple{DeviceVector{Float32},Float32})
"""
module Crossprobe

export DeviceArray, DeviceVector, DeviceMatrix, MutableVector

"Stands in for `CuDeviceArray` and `ROCDeviceArray`: a pointer and a size, which can be passed to a kernel."
struct DeviceArray{T,N} <: AbstractArray{T,N}
    pointer::Ptr{T}
    dims::NTuple{N,Int}
end
const DeviceVector{T} = DeviceArray{T,1}
const DeviceMatrix{T} = DeviceArray{T,2}

Base.size(a::DeviceArray) = a.dims
Base.IndexStyle(::Type{<:DeviceArray}) = IndexLinear()

@inline function Base.getindex(a::DeviceArray, i::Int)
    @boundscheck checkbounds(a, i)
    unsafe_load(a.pointer, i)
end

@inline function Base.setindex!(a::DeviceArray, x, i::Int)
    @boundscheck checkbounds(a, i)
    unsafe_store!(a.pointer, x, i)
    a
end

"Stands in for `MVector`: it stays on the stack only as long as the compiler sees that it does not escape."
mutable struct MutableVector{N,T} <: AbstractVector{T}
    data::NTuple{N,T}
    MutableVector{N,T}(::UndefInitializer) where {N,T} = new{N,T}()
end

Base.size(::MutableVector{N}) where {N} = (N,)
Base.IndexStyle(::Type{<:MutableVector}) = IndexLinear()

@inline function Base.getindex(v::MutableVector{N,T}, i::Int) where {N,T}
    @boundscheck checkbounds(v, i)
    GC.@preserve v unsafe_load(Ptr{T}(pointer_from_objref(v)), i)
end

@inline function Base.setindex!(v::MutableVector{N,T}, x, i::Int) where {N,T}
    @boundscheck checkbounds(v, i)
    GC.@preserve v unsafe_store!(Ptr{T}(pointer_from_objref(v)), x, i)
    v
end

"""
    compile(kernel, types; format = :asm, options...)

Compile `kernel` for arguments of these types, write the code where `check:` looks, and return it.
`format = :llvm` gives optimised IR instead of assembly. `options` go to GPUCompiler's target.
"""
function compile(kernel, types::Type{<:Tuple}; format::Symbol = :asm, options...)
    format in (:asm, :llvm) || throw(ArgumentError("format must be :asm or :llvm"))
    target = get(ENV, "CROSSPROBE_TARGET", "")
    isempty(target) && error("CROSSPROBE_TARGET is not set; set it to a target such as sm_80 or gfx90a")
    if !startswith(target, "sm_") && !startswith(target, "gfx")
        unsupported("Crossprobe.compile has no back end for $target")
    end
    # Julia's own error for a missing package makes the cell `broken`.
    Base.require(GPUCOMPILER)
    code = compile_for(kernel, types, target, format; options...)
    haskey(ENV, "CROSSPROBE_OUT") && open(file -> write(file, code), ENV["CROSSPROBE_OUT"], "a")
    code
end

compile(kernel, types::Type...; options...) = compile(kernel, Tuple{types...}; options...)
compile(kernel, types::Tuple; options...) = compile(kernel, Tuple{types...}; options...)

"End the probe as `unsupported`."
function unsupported(reason)
    println(stderr, "crossprobe: unsupported: ", reason)
    exit(1)
end

sm_number(target) = parse(Int, filter(isdigit, target))

"The newest PTX version that each LLVM knows. It ignores a request for a newer one."
const NEWEST_PTX = Dict(
    15 => v"7.5", 16 => v"7.8", 17 => v"8.1", 18 => v"8.3",
    19 => v"8.5", 20 => v"8.7", 21 => v"8.8", 22 => v"9.0",
)

"The oldest PTX version with which LLVM compiles for this NVIDIA target."
function oldest_ptx(target)
    number = sm_number(target)
    number in (88, 110) && return v"9.0"
    (number in (103, 121) || endswith(target, 'f')) && return v"8.8"
    number >= 120 && return v"8.7"
    number >= 100 && return v"8.6"
    target == "sm_90a" && return v"8.0"
    number > 86 ? v"7.8" : v"7.1"
end

"""
The PTX version to ask this LLVM for, or `nothing` if it is too old for the target.
GPUCompiler's default is 6.0, which is too old for most GPUs.
"""
function ptx_version(target, llvm)
    oldest = oldest_ptx(target)
    newest = NEWEST_PTX[clamp(llvm, extrema(keys(NEWEST_PTX))...)]
    oldest > newest && return nothing

    usual = sm_number(target) > 90 ? v"8.8" : v"7.8"
    clamp(usual, oldest, newest)
end

# By UUID, because a project that depends on CUDA.jl or AMDGPU.jl has GPUCompiler only indirectly.
package(name, uuid) = Base.PkgId(Base.UUID(uuid), name)
const GPUCOMPILER = package("GPUCompiler", "61eb1bfa-7361-4325-ad38-22787b887f55")

# A probe that wants only the array types needs no package.
Base.locate_package(GPUCOMPILER) === nothing || include("compile.jl")

end
