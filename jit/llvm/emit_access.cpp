#include "jit/llvm/emit_access.h"

#include <llvm/Analysis/VectorUtils.h>

#include <bit>
#include <cstdlib>

namespace fg::jit {
namespace {

using llvm::IRBuilderBase;
using llvm::Value;

/// Up to this stride, it is cheaper to load every element and shuffle than to pick them one by one.
constexpr int64_t kNarrowStride = 4;
/// So it is for small elements that are at most this many bytes apart.
constexpr int64_t kNarrowBytes = 8;

template <typename Source>
llvm::SmallVector<int> shuffle_mask(int64_t width, Source source_of_lane) {
  llvm::SmallVector<int> mask;
  for (int64_t lane = 0; lane < width; ++lane) mask.push_back(static_cast<int>(source_of_lane(lane)));
  return mask;
}

Value* lanes_of(IRBuilderBase& builder, Value* vector, int64_t first, int64_t count) {
  if (count == width_of(vector)) return vector;
  return builder.CreateShuffleVector(vector, llvm::createSequentialMask(first, count, 0));
}

/// Transposes each square of `rows.size()` lanes, a power of two, by swapping ever smaller blocks.
void transpose_squares(IRBuilderBase& builder, Steps& rows) {
  const int64_t width = width_of(rows.front());
  for (int64_t side = std::ssize(rows) / 2; side > 0; side /= 2) {
    const auto low =
        shuffle_mask(width, [&](int64_t lane) { return (lane & side) != 0 ? width + lane - side : lane; });
    const auto high =
        shuffle_mask(width, [&](int64_t lane) { return (lane & side) != 0 ? width + lane : lane + side; });
    for (int64_t row = 0; row < std::ssize(rows); ++row) {
      if ((row & side) != 0) continue;
      Value* upper = builder.CreateShuffleVector(rows[row], rows[row + side], low);
      rows[row + side] = builder.CreateShuffleVector(rows[row], rows[row + side], high);
      rows[row] = upper;
    }
  }
}

/// The accesses to one block, with values in their memory type.
class Accessor {
 public:
  Accessor(EmitContext& context, const Block& block)
      : builder_(context.builder()),
        block_(block),
        element_(memory_type(builder_, block.dtype)),
        alignment_(size_of(block.dtype)),
        has_masks_(context.target().has_masks()) {}

  Steps load() {
    if (is_transposed() && !is_narrow()) return load_transposed();
    Steps values;
    for (int64_t step = 0; step < block_.steps; ++step)
      values.push_back(load_step(step * block_.step_stride));
    return values;
  }

  void store(const Steps& values) {
    if (!is_transposed()) {
      for (int64_t step = 0; step < block_.steps; ++step) store_step(values[step], step * block_.step_stride);
    } else if (block_.lane_stride == block_.steps && block_.steps <= kNarrowStride) {
      Value* all = llvm::concatenateVectors(builder_, values);
      store_run(builder_.CreateShuffleVector(all, llvm::createInterleaveMask(block_.width, block_.steps)), 0,
                block_.active * block_.steps);
    } else {
      store_transposed(values);
    }
  }

  Value* gather(Value* offsets) {
    offsets = builder_.CreateAdd(offsets, lane_offsets(builder_, block_.width, block_.lane_stride));
    Value* pointers = builder_.CreateGEP(element_, block_.pointer, offsets);
    return builder_.CreateMaskedGather(vector_of(block_.width), pointers, alignment_,
                                       lane_mask(builder_, block_.width, block_.active), zeros(block_.width));
  }

 private:
  bool is_narrow() const {
    const int64_t stride = std::abs(block_.lane_stride);
    return stride <= kNarrowStride || stride * size_of(block_.dtype) <= kNarrowBytes;
  }
  bool is_transposed() const {
    return block_.steps <= block_.width && block_.steps > 1 && block_.step_stride == 1 &&
           std::abs(block_.lane_stride) > 1;
  }
  llvm::Type* vector_of(int64_t width) const { return llvm::FixedVectorType::get(element_, width); }
  llvm::Constant* zeros(int64_t width) const { return llvm::Constant::getNullValue(vector_of(width)); }
  Value* at(int64_t offset) {
    return offset == 0 ? block_.pointer
                       : builder_.CreateGEP(element_, block_.pointer, builder_.getInt64(offset));
  }

  /// AVX2's masked moves are slow or missing. There a partial vector is accessed as a shorter vector type,
  /// which LLVM splits into plain moves.
  bool needs_mask(int64_t count, unsigned width) const {
    return has_masks_ && !std::has_single_bit(static_cast<uint64_t>(count)) && count < width;
  }

  /// A run of one is a scalar, since LLVM 19 cannot always select code for vectors of one lane.
  Value* load_run(int64_t offset, int64_t count, unsigned width) {
    if (count == 1) {
      return builder_.CreateInsertElement(
          zeros(width), builder_.CreateAlignedLoad(element_, at(offset), alignment_), uint64_t{0});
    }
    if (needs_mask(count, width))
      return builder_.CreateMaskedLoad(vector_of(width), at(offset), alignment_,
                                       lane_mask(builder_, width, count), zeros(width));
    return resize(builder_, builder_.CreateAlignedLoad(vector_of(count), at(offset), alignment_), count,
                  width, llvm::Constant::getNullValue(element_));
  }

  void store_run(Value* vector, int64_t offset, int64_t count) {
    if (count == 1) {
      builder_.CreateAlignedStore(builder_.CreateExtractElement(vector, uint64_t{0}), at(offset), alignment_);
    } else if (needs_mask(count, width_of(vector))) {
      builder_.CreateMaskedStore(vector, at(offset), alignment_,
                                 lane_mask(builder_, width_of(vector), count));
    } else {
      builder_.CreateAlignedStore(lanes_of(builder_, vector, 0, count), at(offset), alignment_);
    }
  }

  Value* load_step(int64_t offset) {
    const int64_t stride = block_.lane_stride;
    if (block_.width == 0) return builder_.CreateAlignedLoad(element_, at(offset), alignment_);
    if (stride == 1 || block_.active == 1) return load_run(offset, block_.active, block_.width);
    if (is_narrow()) {
      const int64_t reach = stride * (block_.active - 1);
      const int64_t lowest = std::min<int64_t>(reach, 0);
      const unsigned width = std::bit_ceil(static_cast<unsigned>(std::abs(reach) + 1));
      const auto picks = shuffle_mask(
          block_.width, [&](int64_t lane) { return lane < block_.active ? lane * stride - lowest : width; });
      return builder_.CreateShuffleVector(load_run(offset + lowest, std::abs(reach) + 1, width), zeros(width),
                                          picks);
    }
    Value* vector = zeros(block_.width);
    for (int64_t lane = 0; lane < block_.active; ++lane) {
      vector = builder_.CreateInsertElement(
          vector, builder_.CreateAlignedLoad(element_, at(offset + lane * stride), alignment_), lane);
    }
    return vector;
  }

  void store_step(Value* value, int64_t offset) {
    if (block_.width == 0) {
      builder_.CreateAlignedStore(value, at(offset), alignment_);
    } else if (block_.lane_stride == 1) {
      store_run(value, offset, block_.active);
    } else if (has_masks_ && block_.lane_stride > 1 && is_narrow() && block_.active > block_.lane_stride) {
      store_with_gaps(value, offset);
    } else {
      for (int64_t lane = 0; lane < block_.active; ++lane) {
        builder_.CreateAlignedStore(builder_.CreateExtractElement(value, lane),
                                    at(offset + lane * block_.lane_stride), alignment_);
      }
    }
  }

  /// Spreads the lanes apart, and masks the gaps between them.
  void store_with_gaps(Value* value, int64_t offset) {
    const int64_t stride = block_.lane_stride;
    const auto width = static_cast<int64_t>(std::bit_ceil<uint64_t>(block_.active * stride));
    const auto spread_out = shuffle_mask(width, [&](int64_t lane) {
      return lane % stride == 0 && lane / stride < block_.active ? lane / stride : llvm::PoisonMaskElem;
    });
    llvm::SmallVector<llvm::Constant*> mask;
    for (const int source : spread_out) mask.push_back(builder_.getInt1(source >= 0));
    builder_.CreateMaskedStore(builder_.CreateShuffleVector(value, spread_out), at(offset), alignment_,
                               llvm::ConstantVector::get(mask));
  }

  /// Loads a block in which the steps of each lane are contiguous in memory. Row `r` is loaded with the runs
  /// of lanes `r`, `r + side` and so on, and transposing the rows then gives one vector for each step.
  Steps load_transposed() {
    const unsigned side = std::bit_ceil(static_cast<unsigned>(block_.steps));
    Steps rows;
    for (int64_t row = 0; row < side; ++row) {
      Steps runs;
      for (int64_t lane = row; lane < block_.width; lane += side) {
        runs.push_back(lane < block_.active ? load_run(lane * block_.lane_stride, block_.steps, side)
                                            : zeros(side));
      }
      rows.push_back(runs.size() == 1 ? runs.front() : llvm::concatenateVectors(builder_, runs));
    }
    transpose_squares(builder_, rows);
    rows.resize(block_.steps);
    return rows;
  }

  void store_transposed(Steps rows) {
    const int64_t side = std::bit_ceil(static_cast<unsigned>(block_.steps));
    rows.resize(side, zeros(block_.width));
    transpose_squares(builder_, rows);
    for (int64_t lane = 0; lane < block_.active; ++lane) {
      store_run(lanes_of(builder_, rows[lane % side], lane / side * side, side), lane * block_.lane_stride,
                block_.steps);
    }
  }

  IRBuilderBase& builder_;
  const Block& block_;
  llvm::Type* element_;
  llvm::Align alignment_;
  bool has_masks_;
};

Value* to_register(IRBuilderBase& builder, Value* value, DType dtype) {
  return dtype == DType::Bool ? builder.CreateIsNotNull(value) : value;
}

}  // namespace

Steps emit_load(EmitContext& context, const Block& block) {
  Steps values = Accessor(context, block).load();
  for (Value*& value : values) value = to_register(context.builder(), value, block.dtype);
  return values;
}

void emit_store(EmitContext& context, const Block& block, Steps values) {
  IRBuilderBase& builder = context.builder();
  for (Value*& value : values) {
    if (block.dtype == DType::Bool)
      value = builder.CreateZExt(value, value->getType()->getWithNewBitWidth(8));
    value = spread(builder, value, block.width);
  }
  Accessor(context, block).store(values);
}

void emit_prefetch(EmitContext& context, const Block& block, bool into_first_level) {
  IRBuilderBase& builder = context.builder();
  for (int64_t byte = 0; byte < block.active * size_of(block.dtype); byte += kernel::kCacheLine) {
    Value* line = builder.CreateConstGEP1_64(builder.getInt8Ty(), block.pointer, byte);
    builder.CreateIntrinsic(llvm::Intrinsic::prefetch, {line->getType()},
                            {line, /*writes=*/builder.getInt32(0),
                             /*locality=*/builder.getInt32(into_first_level ? 3 : 2),
                             /*data=*/builder.getInt32(1)});
  }
}

Value* emit_gather(EmitContext& context, const Block& block, Value* offsets) {
  return to_register(context.builder(), Accessor(context, block).gather(offsets), block.dtype);
}

Value* lane_offsets(IRBuilderBase& builder, unsigned width, int64_t stride) {
  llvm::SmallVector<llvm::Constant*> offsets;
  for (int64_t lane = 0; lane < width; ++lane) offsets.push_back(builder.getInt64(lane * stride));
  return llvm::ConstantVector::get(offsets);
}

Value* lane_mask(IRBuilderBase& builder, unsigned width, int64_t active) {
  return builder.CreateICmpSLT(lane_offsets(builder, width, 1),
                               spread(builder, builder.getInt64(active), width));
}

Value* resize(IRBuilderBase& builder, Value* vector, int64_t active, unsigned width, llvm::Constant* fill) {
  if (active == width) return vector;
  const auto lanes =
      shuffle_mask(width, [&](int64_t lane) { return lane < active ? lane : width_of(vector); });
  return builder.CreateShuffleVector(vector, spread(builder, fill, width_of(vector)), lanes);
}

}  // namespace fg::jit
