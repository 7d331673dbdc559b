/* Runs the cases that ../cases.py describes: run_cases [map | descriptor | background] */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tiercel/tiercel.h"

enum { kMaxValues = 256, kPrefixBytes = 4096 + 64 };

static FILE* cases;
static FILE* results;
static const char* mode = "";

static void check(tiercel_error* error, const char* doing) {
  if (!error) return;
  fprintf(stderr, "%s: %s\n", doing, tiercel_error_message(error));
  exit(1);
}

/* -1 at the end. */
static int64_t read_number(void) {
  int64_t number = 0;
  return fread(&number, sizeof(number), 1, cases) == 1 ? number : -1;
}

static void write_number(int64_t number) { fwrite(&number, sizeof(number), 1, results); }

static char* read_text(void) {
  const int64_t size = read_number();
  char* text = size < 0 ? NULL : calloc(size + 1, 1);
  if (text && fread(text, 1, size, cases) != (size_t)size) exit(2);
  return text;
}

static tiercel_tensor* read_tensor(void) {
  const tiercel_dtype type = (tiercel_dtype)read_number();
  const int32_t rank = (int32_t)read_number();
  int64_t shape[16];
  for (int i = 0; i < rank; ++i) shape[i] = read_number();
  tiercel_tensor* tensor = NULL;
  check(tiercel_tensor_create(type, rank, shape, &tensor), "an input");
  const size_t size = (size_t)read_number();
  if (fread(tiercel_tensor_data(tensor), 1, size, cases) != size) exit(2);
  return tensor;
}

static void write_tensor(const tiercel_tensor* tensor) {
  const tiercel_dtype type = tiercel_tensor_type(tensor);
  const size_t size = tiercel_tensor_element_count(tensor) * tiercel_dtype_size(type);
  write_number(type);
  write_number(tiercel_tensor_rank(tensor));
  fwrite(tiercel_tensor_shape(tensor), sizeof(int64_t), tiercel_tensor_rank(tensor), results);
  write_number((int64_t)size);
  fwrite(tiercel_tensor_data(tensor), 1, size, results);
}

static tiercel_model* load(const char* path) {
  const int by_descriptor = strcmp(mode, "descriptor") == 0;
  const tiercel_model_options options = {.struct_size = sizeof(options),
                                         .precision = "fp32",
                                         .threads = 3,
                                         .map_file = by_descriptor || strcmp(mode, "map") == 0};
  tiercel_model* model = NULL;
  if (by_descriptor) {
    const int descriptor = open(path, O_RDONLY);
    check(tiercel_model_load_descriptor(descriptor, kPrefixBytes, 0, &options, &model), "load");
    if (lseek(descriptor, 0, SEEK_CUR) != 0) exit(3);
    close(descriptor);
  } else {
    check(tiercel_model_load(path, &options, &model), "load");
  }
  return model;
}

static void on_done(void* is_done, tiercel_error* error) {
  check(error, "background");
  atomic_store((atomic_int*)is_done, 1);
}

static void run_case(const char* path) {
  tiercel_model* model = load(path);
  tiercel_session* session = NULL;
  check(tiercel_session_create(model, NULL, &session), "session");
  const char* names[kMaxValues];
  const tiercel_tensor* inputs[kMaxValues];
  tiercel_tensor* outputs[kMaxValues] = {NULL};
  const size_t input_count = (size_t)read_number();
  const size_t output_count = tiercel_model_output_count(model);
  if (input_count > kMaxValues || output_count > kMaxValues) exit(2);
  for (size_t i = 0; i < input_count; ++i) {
    names[i] = read_text();
    inputs[i] = read_tensor();
  }
  if (strcmp(mode, "background") == 0) {
    atomic_int is_done = 0;
    check(tiercel_session_run_async(session, names, inputs, input_count, NULL, outputs,
                                    output_count, on_done, &is_done),
          path);
    while (!atomic_load(&is_done)) usleep(1000);
  } else {
    check(tiercel_session_run(session, names, inputs, input_count, NULL, outputs, output_count),
          path);
  }
  write_number((int64_t)output_count);
  for (size_t i = 0; i < output_count; ++i) write_tensor(outputs[i]);
  tiercel_session_free(session);
  tiercel_model_free(model);
}

int main(int argc, char** argv) {
  if (argc > 1) mode = argv[1];
  cases = fopen("cases", "rb");
  results = fopen("results", "wb");
  if (!cases || !results) return 2;
  for (const char* path = NULL; (path = read_text()) != NULL;) run_case(path);
  return fclose(results);
}
