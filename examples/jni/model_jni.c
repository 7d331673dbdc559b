/* The native half of Model.java, which has checked the buffers. */
#include <jni.h>
#include <stdint.h>
#include <string.h>

#include "tiercel/tiercel.h"

/* A JNI call that returns NULL has raised an exception of its own. */
static void throw_failure(JNIEnv* env, tiercel_code code, const char* message) {
  const jsize length = (jsize)strlen(message);
  jclass type = (*env)->FindClass(env, "tiercel/example/Model$Failure");
  jmethodID constructor = type ? (*env)->GetMethodID(env, type, "<init>", "(I[B)V") : NULL;
  jbyteArray bytes = constructor ? (*env)->NewByteArray(env, length) : NULL;
  if (!bytes) return;
  (*env)->SetByteArrayRegion(env, bytes, 0, length, (const jbyte*)message);
  jobject failure = (*env)->NewObject(env, type, constructor, (jint)code, bytes);
  if (failure) (*env)->Throw(env, failure);
}

static void throw_error(JNIEnv* env, tiercel_error* error) {
  throw_failure(env, tiercel_error_code(error), tiercel_error_message(error));
  tiercel_error_free(error);
}

static jfloatArray to_array(JNIEnv* env, const tiercel_tensor* tensor) {
  const size_t count = tiercel_tensor_element_count(tensor);
  if (tiercel_tensor_type(tensor) != TIERCEL_FLOAT32 || count > INT32_MAX) {
    throw_failure(env, TIERCEL_UNSUPPORTED, "the output does not fit a float[]");
    return NULL;
  }
  jfloatArray array = (*env)->NewFloatArray(env, (jsize)count);
  if (array) (*env)->SetFloatArrayRegion(env, array, 0, (jsize)count, tiercel_tensor_data(tensor));
  return array;
}

JNIEXPORT jlong JNICALL Java_tiercel_example_Model_open(JNIEnv* env, jclass type, jobject file) {
  (void)type;
  const void* data = (*env)->GetDirectBufferAddress(env, file);
  const size_t size = (size_t)(*env)->GetDirectBufferCapacity(env, file);
  tiercel_model* model = NULL;
  tiercel_session* session = NULL;
  tiercel_error* error = tiercel_model_load_memory(data, size, NULL, NULL, NULL, &model);
  if (!error) error = tiercel_session_create(model, NULL, &session);
  tiercel_model_free(model); /* The Session keeps it alive. */
  if (error) throw_error(env, error);
  return (jlong)(intptr_t)session;
}

JNIEXPORT jfloatArray JNICALL Java_tiercel_example_Model_run(JNIEnv* env, jclass type,
                                                             jlong session, jobject buffer,
                                                             jlongArray shape) {
  (void)type;
  void* data = (*env)->GetDirectBufferAddress(env, buffer);
  const jsize rank = (*env)->GetArrayLength(env, shape);
  jlong* dimensions = (*env)->GetLongArrayElements(env, shape, NULL);
  if (!dimensions) return NULL;
  tiercel_tensor* input = NULL;
  tiercel_tensor* output = NULL;
  tiercel_error* error =
      tiercel_tensor_wrap(data, TIERCEL_FLOAT32, rank, dimensions, NULL, "cpu", &input);
  (*env)->ReleaseLongArrayElements(env, shape, dimensions, JNI_ABORT);

  const tiercel_tensor* inputs[] = {input};
  if (!error) {
    error =
        tiercel_session_run((tiercel_session*)(intptr_t)session, NULL, inputs, 1, NULL, &output, 1);
  }
  jfloatArray result = error ? NULL : to_array(env, output);
  if (error) throw_error(env, error);
  tiercel_tensor_free(output);
  tiercel_tensor_free(input);
  return result;
}

JNIEXPORT void JNICALL Java_tiercel_example_Model_close(JNIEnv* env, jclass type, jlong session) {
  (void)env;
  (void)type;
  tiercel_session_free((tiercel_session*)(intptr_t)session);
}
