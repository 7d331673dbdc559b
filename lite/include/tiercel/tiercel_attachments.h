/* Named bytes that travel in a .tier file, such as a tokenizer. The conventions are those of
 * tiercel.h, whose library has this function. */
#ifndef TIERCEL_TIERCEL_ATTACHMENTS_H_
#define TIERCEL_TIERCEL_ATTACHMENTS_H_

#include "tiercel/tiercel.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Sets `size` to the attachment's, which is 0 if the model has none of that name. If `capacity` is
 * enough, also reads it into `target` and compares it with its checksums. */
TIERCEL_FALLIBLE tiercel_model_read_attachment(const tiercel_model* model, const char* name,
                                               void* target, size_t capacity, size_t* size);

#ifdef __cplusplus
}
#endif

#endif /* TIERCEL_TIERCEL_ATTACHMENTS_H_ */
