/* AMD's code object manager: LLVM IR or OpenCL C to a code object. Its handles are 64-bit numbers. */
enum { SOURCE = 1, LOG = 5, BITCODE = 6, OPENCL_2_0 = 2 };

static void *act(int action, void *info, void *set, char **options, size_t count) {
  void *result, *log;
  size_t length;
  CALL(int, "amd_comgr_action_info_set_option_list")(info, options, count);
  CALL(int, "amd_comgr_create_data_set")(&result);
  int status = CALL(int, "amd_comgr_do_action")(action, info, set, result);
  if (!CALL(int, "amd_comgr_action_data_get_data")(result, LOG, (size_t)0, &log)) {
    CALL(int, "amd_comgr_get_data")(log, &length, NULL);
    char *text = calloc(length + 1, 1);
    CALL(int, "amd_comgr_get_data")(log, &length, text);
    fprintf(stderr, "%s\n", text);
  }
  if (status) fail(FORMAT("comgr failed at action %d", action));
  return result;
}

static void compile(void) {
  size_t major, minor;
  CALL(void, "amd_comgr_get_version")(&major, &minor);
  int old = major == 2, is_source = !strcmp(strrchr(file, '.'), ".cl");
  int add_headers = 1, to_bitcode = old ? 15 : 12, to_object = old ? 6 : 4, link = old ? 9 : 7;

  void *data, *set, *info;
  CALL(int, "amd_comgr_create_data")(is_source ? SOURCE : BITCODE, &data);
  CALL(int, "amd_comgr_set_data")(data, size, source);
  CALL(int, "amd_comgr_set_data_name")(data, basename(file));
  CALL(int, "amd_comgr_create_data_set")(&set);
  CALL(int, "amd_comgr_data_set_add")(set, data);
  CALL(int, "amd_comgr_create_action_info")(&info);
  CALL(int, "amd_comgr_action_info_set_logging")(info, 1);
  if (CALL(int, "amd_comgr_action_info_set_isa_name")(info, FORMAT("%s--%s", triple, cpu)))
    fail("comgr does not know the target");

  if (is_source) {
    char *options[flag_count + 2];
    options[0] = "-O2", options[1] = FORMAT("-I%s", dirname(strdup(file)));
    memcpy(options + 2, flags, flag_count * sizeof *flags);
    CALL(int, "amd_comgr_action_info_set_language")(info, OPENCL_2_0);
    set = act(add_headers, info, set, options, 0);
    set = act(to_bitcode, info, set, options, flag_count + 2);
    set = act(to_object, info, set, options, 1);
  } else {
    set = act(to_object, info, set, flags, flag_count);
  }
  act(link, info, set, flags, 0);
}
