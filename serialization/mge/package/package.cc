#include "serialization/mge/package/package.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "serialization/mge/package/package_generated.h"

namespace tiercel::mge {
namespace {

constexpr std::string_view kPackageSignature = "packed_model";

Package::Part PartOf(const flatbuffers::Vector<uint8_t>* bytes, const flatbuffers::String* cipher) {
  Package::Part part = {{}, flatbuffers::GetString(cipher)};
  if (part.cipher == "NONE") part.cipher.clear();
  if (bytes != nullptr) part.bytes = std::as_bytes(std::span(bytes->data(), bytes->size()));
  return part;
}

}  // namespace

bool IsPackage(std::span<const std::byte> file) {
  return std::string_view(reinterpret_cast<const char*>(file.data()), file.size())
      .starts_with(kPackageSignature);
}

Result<Package> ReadPackage(std::span<const std::byte> file) {
  std::span<const std::byte> tables = file.subspan(kPackageSignature.size());
  if (tables.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    return Error(StatusCode::kInvalidModel, "expected a package of under 2 GiB");
  }
  Package package;
  // No field is wider than an offset.
  if (reinterpret_cast<uintptr_t>(tables.data()) % alignof(flatbuffers::uoffset_t) != 0) {
    package.copy = std::make_unique_for_overwrite<std::byte[]>(tables.size());
    std::ranges::copy(tables, package.copy.get());
    tables = {package.copy.get(), tables.size()};
  }
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(tables.data()), tables.size());
  if (!verifier.VerifyBuffer<fb::Package>(nullptr)) {
    return Error(StatusCode::kInvalidModel,
                 "expected a whole MegEngine model, found one that is cut short or damaged");
  }
  const auto& entries = *flatbuffers::GetRoot<fb::Package>(tables.data())->entries();
  if (entries.size() != 1) {
    return Error(StatusCode::kInvalidModel, "expected a package of one model, found %u",
                 entries.size());
  }
  const fb::PackageHeader& header = *entries[0]->header();
  package.name = flatbuffers::GetString(header.name());
  package.parser = flatbuffers::GetString(header.info_parser());
  package.model = PartOf(entries[0]->data()->bytes(), header.cipher());
  if (const fb::PackageInfo* info = entries[0]->info()) {
    package.settings = PartOf(info->settings(), header.info_cipher());
  }
  return package;
}

}  // namespace tiercel::mge
