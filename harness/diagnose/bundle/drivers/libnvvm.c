/* libdevice lies in one place in a toolkit, in another in the wheels of CUDA 13, and in a third in
 * Debian's packages. */
static char *read_libdevice(size_t *length) {
  char *folders[] = {"libdevice", "nvvm/libdevice", "nvidia-cuda-toolkit/libdevice", NULL};
  for (char **folder = folders; *folder; folder++) {
    char *name = FORMAT("%s/../%s/libdevice.10.bc", dirname(strdup(path)), *folder);
    FILE *stream = fopen(name, "rb");
    if (stream) {
      fclose(stream);
      return read_file(name, length);
    }
  }
  fail(FORMAT("there is no libdevice.10.bc for %s", path));
  return NULL;
}

/* libNVVM: verify NVVM IR, and compile it to PTX. */
static void compile(void) {
  int verify = 1, count = 0;
  char *options[flag_count + 1];
  for (int index = 0; index < flag_count; index++)
    if (strcmp(flags[index], "--verify=off")) options[count++] = flags[index];
    else verify = 0;
  options[count++] = FORMAT("-arch=compute_%s", cpu + strlen("sm_"));

  void *program;
  int status = CALL(int, "nvvmCreateProgram")(&program);
  if (!status) status = CALL(int, "nvvmAddModuleToProgram")(program, source, size, basename(file));
  if (!status && memmem(source, size, "__nv_", 5)) {
    size_t length;
    char *libdevice = read_libdevice(&length);
    status = CALL(int, "nvvmLazyAddModuleToProgram")(program, libdevice, length, "libdevice");
  }
  if (!status && verify) status = CALL(int, "nvvmVerifyProgram")(program, count, options);
  if (!status) status = CALL(int, "nvvmCompileProgram")(program, count, options);

  size_t length = 0;
  CALL(int, "nvvmGetProgramLogSize")(program, &length);
  char *log = calloc(length + 1, 1);
  CALL(int, "nvvmGetProgramLog")(program, log);
  fprintf(stderr, "%s\n", log);
  if (status) fail(CALL(char *, "nvvmGetErrorString")(status));
}
