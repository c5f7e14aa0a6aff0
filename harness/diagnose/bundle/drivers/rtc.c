/* NVRTC or hiprtc, whose interfaces differ only in their names. */
static void compile(void) {
  int nvidia = strstr(triple, "nvptx") != NULL;
  const char *prefix = nvidia ? "nvrtc" : "hiprtc";

  /* The library looks for these by name, and must find its own. */
  glob_t siblings;
  if (!glob(FORMAT("%s/lib%s-builtins.so.*", dirname(strdup(path)), prefix), 0, NULL, &siblings))
    dlopen(siblings.gl_pathv[0], RTLD_LAZY);

  char *options[flag_count + 2];
  options[0] = FORMAT("%s=%s", nvidia ? "-arch" : "--offload-arch", cpu);
  options[1] = FORMAT("-I%s", dirname(strdup(file)));
  memcpy(options + 2, flags, flag_count * sizeof *flags);

  void *program;
  int status = CALL(int, FORMAT("%sCreateProgram", prefix))(&program, source, basename(file), 0, NULL, NULL);
  if (!status) {
    status = CALL(int, FORMAT("%sCompileProgram", prefix))(program, flag_count + 2, options);
    size_t length = 0;
    CALL(int, FORMAT("%sGetProgramLogSize", prefix))(program, &length);
    char *log = calloc(length + 1, 1);
    CALL(int, FORMAT("%sGetProgramLog", prefix))(program, log);
    fprintf(stderr, "%s\n", log);
  }
  if (status) fail(CALL(char *, FORMAT("%sGetErrorString", prefix))(status));
}
