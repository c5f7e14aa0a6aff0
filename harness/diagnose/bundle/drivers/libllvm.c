/* LLVM's C API: parse, verify, optimise, generate code. */
static void compile(void) {
  const char *targets[] = {"AMDGPU", "NVPTX", "SPIRV", "All"};
  const char *parts[] = {"TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"};
  for (int target = 0; target < 4; target++)
    for (int part = 0; part < 5; part++) {
      char *name = FORMAT("LLVMInitialize%s%s%s", targets[target], parts[part], target == 3 ? "s" : "");
      if (dlsym(library, name)) CALL(void, name)();
    }

  int level = 2, count = 1;
  char *passes = NULL, *verify = "return", *message = NULL, *options[flag_count + 1];
  options[0] = "libllvm";
  for (int index = 0; index < flag_count; index++) {
    char *flag = flags[index], *bare = flag + strspn(flag, "-");
    if (!strncmp(bare, "passes=", 7)) passes = bare + 7;
    else if (!strncmp(bare, "verify=", 7)) verify = bare + 7;
    else if (sscanf(flag, "-O%d", &level) != 1) options[count++] = flag;
  }
  CALL(void, "LLVMEnablePrettyStackTrace")();
  if (count > 1) CALL(void, "LLVMParseCommandLineOptions")(count, options, NULL);

  void *target, *module;
  if (CALL(int, "LLVMGetTargetFromTriple")(triple, &target, &message)) fail(message);
  void *machine = CALL(void *, "LLVMCreateTargetMachine")(target, triple, cpu, features, level, 0, 0);
  void *buffer = CALL(void *, "LLVMCreateMemoryBufferWithMemoryRangeCopy")(source, size, basename(file));
  if (CALL(int, "LLVMParseIRInContext")(CALL(void *, "LLVMContextCreate")(), buffer, &module, &message))
    fail(message);
  CALL(void, "LLVMSetTarget")(module, triple);
  CALL(void, "LLVMSetModuleDataLayout")(module, CALL(void *, "LLVMCreateTargetDataLayout")(machine));

  int action = strcmp(verify, "abort") ? 2 /* LLVMReturnStatusAction */ : 0 /* LLVMAbortProcessAction */;
  if (strcmp(verify, "off") && CALL(int, "LLVMVerifyModule")(module, action, &message)) fail(message);

  if (!passes) passes = FORMAT("default<O%d>", level);
  void *error = CALL(void *, "LLVMRunPasses")(module, passes, machine, CALL(void *, "LLVMCreatePassBuilderOptions")());
  if (error) fail(CALL(char *, "LLVMGetErrorMessage")(error));

  int kind = strstr(triple, "nvptx") ? 0 /* LLVMAssemblyFile */ : 1 /* LLVMObjectFile */;
  if (CALL(int, "LLVMTargetMachineEmitToFile")(machine, module, "out", kind, &message)) fail(message);
}
