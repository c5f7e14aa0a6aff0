/* Compiles one file through a vendor's library, and needs none of its headers.
 * Build: cc -std=gnu99 driver.c -o driver -ldl
 * Usage: ./driver LIBRARY FILE TRIPLE CPU FEATURES [FLAG...] */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <glob.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALL(result, name) ((result(*)())symbol(name))
#define FORMAT(...) ({ char *text; asprintf(&text, __VA_ARGS__) < 0 ? NULL : text; })

static void *library;
static char *path, *file, *triple, *cpu, *features, **flags, *source;
static int flag_count;
static size_t size;

static void fail(const char *message) {
  fprintf(stderr, "error: %s\n", message);
  exit(1);
}

static void *symbol(const char *name) {
  void *found = dlsym(library, name);
  if (!found) fail(dlerror());
  return found;
}

static char *read_file(const char *name, size_t *length) {
  FILE *stream = fopen(name, "rb");
  if (!stream || fseek(stream, 0, SEEK_END)) fail(FORMAT("cannot read %s", name));
  *length = ftell(stream);
  char *bytes = calloc(*length + 1, 1);
  rewind(stream);
  if (fread(bytes, 1, *length, stream) != *length) fail(FORMAT("cannot read %s", name));
  return bytes;
}

static void compile(void);

int main(int count, char **words) {
  if (count < 6) fail("usage: driver LIBRARY FILE TRIPLE CPU FEATURES [FLAG...]");
  path = words[1], file = words[2], triple = words[3], cpu = words[4], features = words[5];
  flags = words + 6, flag_count = count - 6;
  source = read_file(file, &size);
  if (!(library = dlopen(path, RTLD_LAZY))) fail(dlerror());
  compile();
  return 0;
}
