/* A program as it was compiled against the first release: it has that release's declarations in
 * place of the header. Never change it. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  void* context;
  void* (*allocate)(void*, size_t);
  void (*free)(void*, void*, size_t);
} allocator;

/* Shorter than the library's, as every old caller's is. */
typedef struct {
  size_t struct_size;
  const char* device;
  const char* precision;
  int32_t threads;
  int32_t verify_weights;
  const allocator* allocator;
} model_options;

typedef struct {
  const char* name;
  int32_t type;
  int32_t rank;
  const int64_t* shape;
  const char* const* dim_names;
} value_info;

int posix_memalign(void**, size_t, size_t);
void* tiercel_model_load(const char*, const model_options*, void**);
const value_info* tiercel_model_input(const void*, size_t);
const char* tiercel_dtype_name(int32_t);
void* tiercel_session_create(const void*, const void*, void**);
void* tiercel_tensor_wrap(void*, int32_t, int32_t, const int64_t*, const int64_t*, const char*,
                          void**);
void* tiercel_session_run(void*, const char* const*, void* const*, size_t, const char* const*,
                          void**, size_t);
void* tiercel_tensor_data(const void*);
int32_t tiercel_error_code(const void*);
const char* tiercel_error_message(const void*);
void tiercel_error_free(void*);
void tiercel_tensor_free(void*);
void tiercel_session_free(void*);
void tiercel_model_free(void*);

static void check(void* error) {
  if (!error) return;
  puts(tiercel_error_message(error));
  exit(1);
}

static void* allocate(void* held, size_t bytes) {
  void* block = NULL;
  if (posix_memalign(&block, 64, bytes) == 0) *(size_t*)held += bytes;
  return block;
}

static void release(void* held, void* block, size_t bytes) {
  *(size_t*)held -= bytes;
  free(block);
}

int main(int argc, char** argv) {
  size_t held = 0;
  const allocator memory = {&held, allocate, release};
  const model_options options = {sizeof(options), "cpu", "fp32", 1, 1, &memory};
  void *model = NULL, *session = NULL, *input = NULL, *column = NULL, *output = NULL;
  check(tiercel_model_load(argv[argc - 1], &options, &model));
  const value_info* x = tiercel_model_input(model, 0);
  printf("%s: %s, rank %d, %s by %d\n", x->name, tiercel_dtype_name(x->type), x->rank,
         x->dim_names[0], (int)x->shape[1]);

  float values[] = {1, 2, 3};
  const int64_t shapes[] = {1, 3, 1};
  const char* const input_name = "x";
  const char* const output_name = "y";
  check(tiercel_session_create(model, NULL, &session));
  check(tiercel_tensor_wrap(values, 1, 2, shapes, NULL, NULL, &input));
  check(tiercel_session_run(session, &input_name, &input, 1, &output_name, &output, 1));
  const float* y = tiercel_tensor_data(output);
  printf("y: %g %g\n", y[0], y[1]);

  check(tiercel_tensor_wrap(values, 1, 2, shapes + 1, NULL, NULL, &column));
  void* error = tiercel_session_run(session, NULL, &column, 1, NULL, &output, 1);
  printf("a wrong shape: code %d\n", tiercel_error_code(error));
  tiercel_error_free(error);

  const size_t most = held;
  tiercel_model_free(model);
  tiercel_session_free(session);
  tiercel_tensor_free(input);
  tiercel_tensor_free(column);
  tiercel_tensor_free(output);
  printf("allocated: %s, and left: %zu\n", most ? "some" : "none", held);
  return 0;
}
