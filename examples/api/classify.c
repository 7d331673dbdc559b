/* Names a handwritten digit through the C API: classify digits.tier */
#include <stdio.h>

#include "tiercel/tiercel.h"

/* Dark ink on white. */
static float seven[8][8] = {
    {1, 1, 0, 0, 0, 0, 0, 1}, {1, 1, 1, 1, 1, 0, 0, 1}, {1, 1, 1, 1, 1, 0, 1, 1},
    {1, 1, 0, 0, 0, 0, 0, 1}, {1, 1, 1, 0, 0, 1, 1, 1}, {1, 1, 1, 0, 1, 1, 1, 1},
    {1, 1, 1, 0, 1, 1, 1, 1}, {1, 1, 0, 0, 1, 1, 1, 1},
};

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s digits.tier\n", argv[0]);
    return 2;
  }
  const int64_t shape[] = {1, 1, 8, 8};
  tiercel_model* model = NULL;
  tiercel_session* session = NULL;
  tiercel_tensor* input = NULL;
  tiercel_tensor* output = NULL;

  tiercel_error* error = tiercel_model_load(argv[1], NULL, &model);
  if (!error) error = tiercel_session_create(model, NULL, &session);
  if (!error) error = tiercel_tensor_wrap(seven, TIERCEL_FLOAT32, 4, shape, NULL, "cpu", &input);
  const tiercel_tensor* inputs[] = {input};
  if (!error) error = tiercel_session_run(session, NULL, inputs, 1, NULL, &output, 1);

  const int status = error ? 1 : 0;
  if (error) {
    fprintf(stderr, "%s\n", tiercel_error_message(error));
  } else {
    const float* logits = tiercel_tensor_data(output);
    size_t best = 0;
    for (size_t i = 1; i < tiercel_tensor_element_count(output); ++i) {
      if (logits[i] > logits[best]) best = i;
    }
    printf("%zu\n", best);
  }
  tiercel_error_free(error);
  tiercel_tensor_free(output);
  tiercel_tensor_free(input);
  tiercel_session_free(session);
  tiercel_model_free(model);
  return status;
}
