# Loads the packages in ARGS with a cell's options, so that no probe's timeout pays for precompiling them.

for name in ARGS
    Core.eval(Main, :(import $(Symbol(name))))
end
