# Makes the active project loadable, and precompiles it, so that no probe's timeout pays for that.

function dependencies(project)
    names, section = String[], ""
    for line in eachline(project)
        header = match(r"^\s*\[+([^\]]+)\]", line)
        entry = match(r"^\s*\"?(\w+)\"?\s*=\s*\"([^\"]*)\"", line)
        if header !== nothing
            section = header[1]
        elseif entry !== nothing && section == "deps"
            push!(names, entry[1])
        elseif entry !== nothing && section == "" && entry[1] == "name"
            isfile(joinpath(dirname(project), "src", entry[2] * ".jl")) && push!(names, entry[2])
        end
    end
    names
end

load(names) = foreach(name -> Core.eval(Main, :(import $(Symbol(name)))), names)

if ARGS == ["instantiate"]
    import Pkg
    Base.invokelatest(Pkg.instantiate)
end
load(dependencies(Base.active_project()))
