#include "serialization/format/writer.h"

#include <algorithm>
#include <cstring>

#include "dnn/core/allocator.h"
#include "serialization/format/atomic_file.h"
#include "serialization/format/graph_encoder.h"
#include "serialization/format/header.h"

namespace tiercel::format {

Result<FileImage> FileImage::Encode(const graph::Graph& graph, Precision precision) {
  TIERCEL_ASSIGN(EncodedGraph encoded, EncodeGraph(graph, precision));
  FileImage image;
  std::vector<std::span<const std::byte>> weights;
  Header header = {};
  for (const StoredConstant& constant : encoded.constants) {
    image.weights_.push_back(constant.bytes);
    std::ranges::copy(constant.pieces(), std::back_inserter(weights));
    header.weights_bytes += RoundUp(constant.size, kAlignment);
  }
  std::memcpy(header.magic, kMagic, sizeof(kMagic));
  header.version = kFormatVersion;
  header.graph_bytes = encoded.flatbuffer.size();
  header.graph_checksum = Checksum(encoded.flatbuffer);
  header.weights_offset = RoundUp(sizeof(Header) + header.graph_bytes, kAlignment);
  header.weights_checksum = encoded.weights_checksum;
  header.header_checksum = HeaderChecksum(header);

  image.front_.resize(header.weights_offset);
  std::memcpy(image.front_.data(), &header, sizeof(header));
  std::ranges::copy(encoded.flatbuffer, image.front_.data() + sizeof(header));
  image.pieces_ = {image.front_};
  image.pieces_.insert(image.pieces_.end(), weights.begin(), weights.end());
  return image;
}

size_t FileImage::size() const {
  size_t bytes = 0;
  for (const auto piece : pieces_) bytes += piece.size();
  return bytes;
}

void FileImage::CopyTo(std::byte* target) const {
  for (const auto piece : pieces_) target = std::ranges::copy(piece, target).out;
}

Status FileImage::WriteAtomically(const std::string& path) const {
  return WriteFileAtomically(path, pieces_);
}

}  // namespace tiercel::format
