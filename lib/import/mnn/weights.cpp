#include "import/mnn/weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "graph/infer.h"
#include "graph/limits.h"
#include "graph/random.h"
#include "import/mnn/decode.h"

namespace fg::importer::mnn {
namespace {

/// Shares the bytes, unless they are misaligned.
Tensor tensor_over(const TensorType& type, const SharedBytes& stored) {
  check_shape(type.shape);
  if (stored.size != static_cast<size_t>(type.bytes())) {
    fail("{} needs {} bytes, but the file has {}", to_string(type), type.bytes(), stored.size);
  }
  if (stored.size > 0 && reinterpret_cast<uintptr_t>(stored.data.get()) % size_of(type.dtype) == 0) {
    return {type, stored.data};
  }
  Tensor copy(type);
  std::ranges::copy(stored.bytes(), copy.writable().begin());
  return copy;
}

bool has_entries(const List<int64_t>* external) { return external != nullptr && external->size() > 0; }

}  // namespace

Weights::Weights(SharedBytes file, std::function<SharedBytes()> open_external, MissingWeights missing)
    : file_(std::move(file)), open_external_(std::move(open_external)), missing_(missing) {}

template <typename T>
SharedBytes Weights::bytes_of(const List<T>* list) const {
  if (list == nullptr) return {};
  return {{file_.data, reinterpret_cast<const std::byte*>(list->Data())}, list->size() * sizeof(T)};
}

std::vector<SharedBytes> Weights::parts(const List<int64_t>* external, std::vector<SharedBytes> own) {
  if (!has_entries(external)) return own;
  if (external->size() > own.size() + 1) fail("its external weights have too many parts");
  // The verifier does not check that a list of 64-bit numbers is aligned.
  std::vector<uint64_t> entries(own.size() + 1);
  std::memcpy(entries.data(), external->Data(), external->size() * sizeof(uint64_t));
  try {
    if (!external_) external_ = open_external_();
  } catch (const Error& error) {
    throw FatalError(fmt::format("its weights are in a file of their own: {}", error.what()));
  }
  uint64_t offset = entries.front();
  for (size_t part = 0; part < own.size(); ++part) {
    const uint64_t size = entries[part + 1];
    if (offset > external_->size || size > external_->size - offset) {
      throw FatalError(
          fmt::format("it needs {} bytes from offset {} of its file of weights, which has only {}", size,
                      offset, external_->size));
    }
    if (size > 0) own[part] = {external_->at(offset), size};
    offset += size;
  }
  return own;
}

Tensor Weights::floats(const SharedBytes& bytes, const Shape& shape, StandIn stand_in) {
  check_shape(shape);
  if (bytes.size > 0 || element_count(shape) == 0) return tensor_over({DType::F32, shape}, bytes);
  if (missing_ == MissingWeights::Refuse) {
    throw FatalError("its weights have been stripped; to time it or check it, give --random-weights");
  }
  random_elements_ += element_count(shape);
  if (random_elements_ > kMaxGeneratedElements) {
    throw FatalError(fmt::format("it needs more than the limit of {} random weights", kMaxGeneratedElements));
  }
  return random_tensor({DType::F32, shape}, random_bits(0, next_seed_++), stand_in.centre - stand_in.spread,
                       stand_in.centre + stand_in.spread);
}

std::optional<Tensor> Weights::bias(const SharedBytes& bytes, int64_t count, bool is_stripped) {
  if (bytes.size == 0 && !is_stripped) return std::nullopt;
  return floats(bytes, {count}, kStandInBias);
}

Tensor Weights::blob(const wire::Blob& blob, const Shape& shape) {
  check_shape(shape);
  const auto stored = [&](const auto* list) { return parts(blob.external(), {bytes_of(list)}).front(); };
  using enum wire::ElementType;
  switch (blob.element_type()) {
    case float32: return floats(stored(blob.floats()), shape, {.spread = 0.1});
    case float16: return decode_halves(stored(blob.bytes()).bytes(), shape);
    case bfloat16: return tensor_over({DType::BF16, shape}, stored(blob.bytes()));
    case int32: return tensor_over({DType::I32, shape}, stored(blob.integers()));
    case uint8: return tensor_over({DType::U8, shape}, stored(blob.bytes()));
    case int8: return tensor_over({DType::I8, shape}, stored(blob.signed_bytes()));
    default:
      fail("constants of type {} are not supported", spelled(blob.element_type(), wire::EnumNameElementType));
  }
}

Coefficients Weights::filter(const wire::Convolution& convolution, const Shape& shape, int64_t outputs,
                             StandIn stand_in) {
  if (convolution.integer_arithmetic() != nullptr) fail("integer arithmetic is not supported");
  const SharedBytes own_bias = bytes_of(convolution.bias());
  const wire::EncodedWeights* encoded = convolution.encoded();
  if (encoded == nullptr) {
    const auto stored = parts(convolution.external(), {bytes_of(convolution.weights()), own_bias});
    return {floats(stored[0], shape, stand_in), bias(stored[1], outputs, stored[0].size == 0)};
  }
  const SharedBytes scales =
      encoded->has_half_scales() ? bytes_of(encoded->half_scales()) : bytes_of(encoded->scales());
  const auto stored = parts(convolution.external(), {bytes_of(encoded->codes()), scales, own_bias,
                                                     bytes_of(encoded->sparse_positions())});
  if (stored[3].size > 0) fail("sparse weights are not supported");
  const bool is_stripped = stored[0].size == 0;
  check_shape(shape);
  return {is_stripped ? floats({}, shape, stand_in)
                      : decode_weights(*encoded, stored[0].bytes(), stored[1].bytes(), shape),
          bias(stored[2], outputs, is_stripped)};
}

Coefficients Weights::scales(const List<float>* weights, const List<float>* own_bias,
                             const List<int64_t>* external, int64_t count, StandIn stand_in) {
  const auto stored = parts(external, {bytes_of(weights), bytes_of(own_bias)});
  return {floats(stored[0], {count}, stand_in), bias(stored[1], count, stored[0].size == 0)};
}

}  // namespace fg::importer::mnn
