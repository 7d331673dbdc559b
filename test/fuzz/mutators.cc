#include "test/fuzz/mutators.h"

#include <google/protobuf/io/coded_stream.h>

#include <cmath>
#include <cstring>
#include <vector>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

namespace tiercel::fuzz {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

struct Field {
  uint32_t type() const { return tag & 7; }

  uint32_t tag = 0;
  uint64_t number = 0;  // A varint's.
  std::string bytes;    // Any other's.
};

// None unless all of `message` is well formed.
std::vector<Field> Split(std::string_view message) {
  const int size = static_cast<int>(message.size());
  CodedInputStream stream(reinterpret_cast<const uint8_t*>(message.data()), size);
  std::vector<Field> fields;
  while (stream.CurrentPosition() < size) {
    Field& field = fields.emplace_back(Field{stream.ReadTag()});
    int length = field.type() == kFixed64 ? 8 : field.type() == kFixed32 ? 4 : 0;
    const bool read = field.type() == kVarint      ? stream.ReadVarint64(&field.number)
                      : field.type() == kDelimited ? stream.ReadVarintSizeAsInt(&length)
                                                   : length != 0;
    if (field.tag < 8 || !read || !stream.ReadString(&field.bytes, length)) return {};
  }
  return fields;
}

std::string Join(const std::vector<Field>& fields) {
  std::string message;
  const auto append = [&](uint64_t number) {
    uint8_t digits[10];
    message.append(digits, CodedOutputStream::WriteVarint64ToArray(number, digits));
  };
  for (const Field& field : fields) {
    append(field.tag);
    if (field.type() == kVarint) append(field.number);
    if (field.type() == kDelimited) append(field.bytes.size());
    message += field.bytes;
  }
  return message;
}

// Near `old`, small, or near a power of two.
uint64_t TellingNumber(uint64_t old, Random& random) {
  const uint64_t nudge = random() % 5 - 2;
  constexpr int kExponents[] = {5, 7, 8, 15, 16, 24, 31, 32, 47, 62, 63};
  const uint64_t power = uint64_t{1} << kExponents[random() % std::size(kExponents)];
  const uint64_t choices[] = {old + nudge, nudge, random() % 34, power + nudge, nudge - power};
  return choices[random() % std::size(choices)];
}

// Large fields hold more, but small ones must not be forgotten.
size_t Choose(const std::vector<Field>& fields, Random& random) {
  std::vector<double> weights;
  weights.reserve(fields.size());
  for (const Field& field : fields) weights.push_back(std::pow(field.bytes.size() + 1, 0.7));
  return std::discrete_distribution<size_t>(weights.begin(), weights.end())(random);
}

}  // namespace

std::string MutateProtobuf(const std::string& message, std::string_view donor, Random& random) {
  std::vector<Field> fields = Split(message);
  if (fields.empty()) {
    if (!donor.empty()) return std::string(donor);
    return random() % 2 == 0 ? MutateFlatBuffer(message, random) : MutateBytes(message);
  }
  const size_t index = Choose(fields, random);
  Field& field = fields[index];
  const std::vector<Field> offers = Split(donor);
  Field offer;
  for (const Field& candidate : offers) {
    if (candidate.tag == field.tag && (offer.tag == 0 || random() % 2 == 0)) offer = candidate;
  }
  if (random() % 5 == 0) {
    const auto place = fields.begin() + static_cast<ptrdiff_t>(random() % fields.size());
    const uint64_t change = random() % 4;
    if (!offers.empty()) {
      fields.insert(place, offers[Choose(offers, random)]);
    } else if (change == 0) {
      fields.erase(place);
    } else if (change == 1) {
      fields.insert(place, Field(field));
    } else if (change == 2) {
      std::swap(*place, field);
    } else if (place->type() == field.type()) {
      field = {field.tag, place->number, place->bytes};
    }
  } else if (field.type() == kVarint) {
    field.number = TellingNumber(field.number, random);
  } else if (field.type() == kDelimited) {
    field.bytes = MutateProtobuf(field.bytes, offer.bytes, random);
  } else {
    field.bytes = MutateFlatBuffer(field.bytes, random);
  }
  return Join(fields);
}

std::string MutateFlatBuffer(std::string file, Random& random) {
  const size_t width = size_t{1} << (random() % 4);
  if (file.size() < width) return file;
  char* place = file.data() + random() % (file.size() / width) * width;
  uint64_t number = 0;
  std::memcpy(&number, place, width);
  number = TellingNumber(number, random);
  std::memcpy(place, &number, width);
  return file;
}

std::string MutateBytes(std::string bytes) {
  constexpr size_t kHeadroom = 32;
  const size_t size = bytes.size();
  bytes.resize(size + kHeadroom);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  return bytes;
}

}  // namespace tiercel::fuzz
