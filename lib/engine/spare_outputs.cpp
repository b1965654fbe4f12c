#include "engine/spare_outputs.h"

#include <bit>
#include <utility>

#include "support/arithmetic.h"

namespace fg::engine {
namespace {

/// The allocator itself keeps smaller blocks, and larger ones are not worth holding on to.
constexpr int64_t kLeastBytes = 64 << 10;
constexpr int64_t kMostBytes = 256 << 20;

}  // namespace

SpareOutputs::~SpareOutputs() {
  for (const Tensor* block : spares_) delete block;
}

Tensor SpareOutputs::make(size_t output, TensorType type) {
  const int64_t bytes = type.bytes();
  if (bytes < kLeastBytes || bytes > kMostBytes) return Tensor(std::move(type));
  const size_t slot = output % spares_.size();
  std::unique_ptr<Tensor> block(spares_[slot].exchange(nullptr));
  // A caller may keep the tensor, so it must not hold on to much more than it needs.
  if (!block || block->type().bytes() < bytes || block->type().bytes() > bytes + bytes / 4) {
    block.reset();
    // Rounding up lets an output that grows with each run, such as a cache, use its block again.
    const auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(bytes) / 8);
    block = std::make_unique<Tensor>(TensorType{DType::U8, {round_up(bytes, step)}});
  }
  const std::byte* data = block->bytes().data();
  const auto release = [owner = weak_from_this(), slot, used = block.release()](const std::byte* /*data*/) {
    const std::shared_ptr<SpareOutputs> self = owner.lock();
    delete (self ? self->spares_[slot].exchange(used) : used);
  };
  return {std::move(type), {data, release}};
}

}  // namespace fg::engine
