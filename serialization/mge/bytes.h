#pragma once

#include <cstring>

#include "serialization/mge/source.h"

// Taking a file apart. Nothing in it is aligned.

namespace tiercel::mge {

// Removes `count` bytes from the front. `what` names them if the file ends first.
FileBytes Take(FileBytes& bytes, uint64_t count, const char* what);

template <class Number>
Number TakeNumber(FileBytes& bytes, const char* what) {
  Number number;
  std::memcpy(&number, Take(bytes, sizeof(number), what).data(), sizeof(number));
  return number;
}

graph::Bytes CopyOf(FileBytes bytes);

// The verified root of a FlatBuffer, which is copied to `copy` if its address does not suit it.
template <class Root>
const Root& VerifiedRoot(FileBytes buffer, bool size_prefixed, graph::Bytes& copy) {
  if (buffer.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) Invalid("expected tables of under 2 GiB");
  if (reinterpret_cast<uintptr_t>(buffer.data()) % alignof(uint64_t) != 0) {
    copy = CopyOf(buffer);
    buffer = {copy.get(), buffer.size()};
  }
  const auto* start = reinterpret_cast<const uint8_t*>(buffer.data());
  flatbuffers::Verifier verifier(start, buffer.size());
  if (!(size_prefixed ? verifier.VerifySizePrefixedBuffer<Root>(nullptr)
                      : verifier.VerifyBuffer<Root>(nullptr))) {
    Invalid("expected a whole MegEngine model, found one that is cut short or damaged");
  }
  return *flatbuffers::GetRoot<Root>(start + (size_prefixed ? sizeof(uint32_t) : 0));
}

inline FileBytes BytesOf(const flatbuffers::Vector<uint8_t>* vector) {
  return vector != nullptr ? std::as_bytes(std::span(vector->data(), vector->size())) : FileBytes();
}

}  // namespace tiercel::mge
