/* Runs a float32 model with one input: run_model MODEL DIMENSION... < input > first output */
#include <stdio.h>
#include <stdlib.h>

#include "tiercel/tiercel.h"

static void check(tiercel_error* error) {
  if (!error) return;
  fprintf(stderr, "%s\n", tiercel_error_message(error));
  exit(1);
}

int main(int argc, char** argv) {
  int64_t shape[8];
  const int rank = argc - 2;
  if (rank < 0 || rank > 8) return 2;
  for (int i = 0; i < rank; ++i) shape[i] = strtoll(argv[i + 2], NULL, 10);

  const tiercel_model_options options = {.struct_size = sizeof(options), .threads = 2};
  tiercel_model* model = NULL;
  tiercel_session* session = NULL;
  tiercel_tensor* input = NULL;
  tiercel_tensor* output = NULL;
  check(tiercel_model_load(argv[1], &options, &model));
  check(tiercel_session_create(model, NULL, &session));
  check(tiercel_tensor_create(TIERCEL_FLOAT32, rank, shape, &input));
  const size_t count = tiercel_tensor_element_count(input);
  if (fread(tiercel_tensor_data(input), sizeof(float), count, stdin) != count) return 2;
  const tiercel_tensor* inputs[] = {input};
  check(tiercel_session_run(session, NULL, inputs, 1, NULL, &output, 1));
  fwrite(tiercel_tensor_data(output), sizeof(float), tiercel_tensor_element_count(output), stdout);
  return 0;
}
