#include "graph/file/binary.h"

#include <algorithm>
#include <array>

#include "graph/file/decode.h"
#include "graph/file/encode.h"
#include "support/error.h"

namespace fg::file {
namespace {

const uint8_t* start_of(const SharedBytes& content) {
  return reinterpret_cast<const uint8_t*>(content.data.get());
}

void expect_intact(bool intact) {
  if (!intact) fail("the file is truncated or corrupt: its FlatBuffer does not verify");
}

/// The FlatBuffers verifier aborts when given more.
size_t verifiable(size_t size) { return std::min<size_t>(size, FLATBUFFERS_MAX_BUFFER_SIZE - 1); }

/// The root, with just one of its fields verified. The version must be known before the rest can be trusted
/// to follow our schema, and the segment's offset before the FlatBuffer's length is known.
template <typename Field>
const schema::Model& root_with(const SharedBytes& content, flatbuffers::voffset_t field) {
  flatbuffers::Verifier verifier(start_of(content), verifiable(content.size));
  expect_intact(verifier.VerifyOffset(0) != 0);
  const auto* root = flatbuffers::GetRoot<flatbuffers::Table>(start_of(content));
  expect_intact(root->VerifyTableStart(verifier) &&
                root->VerifyField<Field>(verifier, field, alignof(Field)));
  return *schema::GetModel(start_of(content));
}

/// Without a segment, an empty one at the end of the file.
schema::Extent find_segment(const SharedBytes& content) {
  const schema::Extent* segment = root_with<schema::Extent>(content, schema::Model::VT_SEGMENT).segment();
  if (segment == nullptr) return {content.size, 0};
  if (segment->offset() > content.size || segment->size() > content.size - segment->offset()) {
    fail(
        "the file is truncated: it has {} bytes, but its constants take {} from byte {}. A copy made through "
        "flatc loses them too",
        content.size, segment->size(), segment->offset());
  }
  if (segment->offset() % kAlignment != 0) fail("the segment's offset is not a multiple of {}", kAlignment);
  return *segment;
}

}  // namespace

bool has_identifier(const SharedBytes& content) {
  return content.size >= 8 && schema::ModelBufferHasIdentifier(start_of(content));
}

void check_version(const SharedBytes& content) {
  const uint32_t version = root_with<uint32_t>(content, schema::Model::VT_VERSION).version();
  if (version == 0) fail("there is no format version 0");
  if (version > kVersion) {
    fail("the file has format version {}, but this fuse-graph reads up to {}; use a newer fuse-graph",
         version, kVersion);
  }
}

Model read_binary(const SharedBytes& content) {
  check_version(content);
  const schema::Extent segment = find_segment(content);
  const size_t size = verifiable(segment.offset());
  // Reaching a table takes an offset of its own, unless tables are shared.
  const auto max_tables = static_cast<flatbuffers::uoffset_t>(size / sizeof(flatbuffers::uoffset_t));
  flatbuffers::Verifier verifier(start_of(content), size, {.max_tables = max_tables});
  expect_intact(schema::VerifyModelBuffer(verifier));
  return decode(*schema::GetModel(start_of(content)), size, {content.at(segment.offset()), segment.size()});
}

void write_binary(const Model& model, const std::function<void(std::span<const std::byte>)>& write) {
  // A constant that fits a cache line is not worth its padding in the segment.
  Encoded encoded = encode(model, kAlignment);
  std::span<const std::byte> previous =
      std::as_bytes(std::span(encoded.flatbuffer.data(), encoded.flatbuffer.size()));
  if (schema::Extent* segment = schema::GetMutableModel(encoded.flatbuffer.data())->mutable_segment()) {
    segment->mutate_offset(round_up(std::ssize(previous), kAlignment));
  }
  write(previous);
  for (const std::span<const std::byte> constant : encoded.segment) {
    constexpr std::array<std::byte, kAlignment> kZeros{};
    write(std::span(kZeros).first(round_up(std::ssize(previous), kAlignment) - previous.size()));
    write(constant);
    previous = constant;
  }
}

}  // namespace fg::file
