# Installs the packages of the active project. With the argument `resolve`, its Manifest is completed first.

ENV["JULIA_PKG_PRECOMPILE_AUTO"] = "0"
ENV["JULIA_PKG_GC_AUTO"] = "false"
push!(LOAD_PATH, "@stdlib")
import Pkg

function instantiate()
    if "resolve" in ARGS && isfile(joinpath(dirname(Base.active_project()), "Manifest.toml"))
        try
            Pkg.resolve()
        catch
            # The user's versions do not all fit this Julia.
            Pkg.update()
        end
    end
    Pkg.instantiate()
end

# Pkg downloads a registry whenever it finds none, even for a project of folders and standard libraries.
function without_registry(work)
    mktempdir() do depot
        folder = mkpath(joinpath(depot, "registries", "Empty"))
        write(joinpath(folder, "Registry.toml"), """
            name = "Empty"
            uuid = "6d0c8f0e-3b5a-4f6e-9a57-1c2b7e4d9f30"
            [packages]
            """)
        push!(DEPOT_PATH, depot)
        try
            work()
        finally
            pop!(DEPOT_PATH)
        end
    end
end

function has_registry(depot)
    folder = joinpath(depot, "registries")
    isdir(folder) && any(name -> isdir(joinpath(folder, name)) || endswith(name, ".toml"), readdir(folder))
end

function main()
    any(has_registry, DEPOT_PATH) && return instantiate()
    try
        without_registry(instantiate)
    catch problem
        message = sprint(showerror, problem)
        occursin(r"regist|no known versions", message) || rethrow()
        if lowercase(get(ENV, "JULIA_PKG_OFFLINE", "")) in ("true", "t", "yes", "y", "1")
            error("Julia is offline and has no package registry: ", message)
        end
        try
            instantiate()
        catch failure
            any(has_registry, DEPOT_PATH) && rethrow()
            error("no package registry could be installed: ", message, "\n", sprint(showerror, failure))
        end
    end
end

try
    main()
catch problem
    println(stderr, "ERROR: ", sprint(showerror, problem))
    exit(1)
end
