#include "jit/llvm/emit_nest.h"

#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>

#include "jit/llvm/emit_access.h"
#include "jit/llvm/emit_dot.h"
#include "jit/llvm/emit_function.h"
#include "kernel/hoist.h"
#include "planner/schedule/register_block.h"
#include "support/error.h"
#include "support/overloaded.h"

namespace fg::jit {
namespace {

using kernel::Expression;
using kernel::ExpressionId;
using llvm::Value;

class NestEmitter {
 public:
  NestEmitter(EmitContext& context, const kernel::Nest& nest, std::span<const kernel::Address> prefetches)
      : context_(context),
        builder_(context.builder()),
        dots_(context),
        nest_(nest),
        prefetches_(prefetches),
        axes_(all_axes(nest)),
        lanes_(lane_axis(nest)),
        depths_(hoisted_depths(nest)),
        is_reduced_(find_reduced(nest)),
        values_(nest.expressions.size()) {
    if (nest.unroll > 1) unrolled_ = nest.loops[nest.loops.size() - 2];
    if (lanes_) words_ = planner::as_shallow_product(nest, *lanes_);
    const DType operands = words_ ? words_->b->buffer.dtype : DType::F32;
    if (operands == DType::F32 || !context.machine().multiplies_words(operands) || words_->rows != unrolled_)
      words_.reset();
  }

  /// Emits all that lies inside the first `depth` loops.
  Value* emit_inside(size_t depth, Value* total) {
    for (const kernel::Address& address : prefetches_) {
      // A product prefetches what it will itself read in a moment.
      if (depth_of(address) == depth) emit_prefetch(context_, block_at(address), is_product(nest_));
    }
    // The reduction goes first, so that no other value takes up registers during its loops.
    for (const bool is_reduced : {true, false}) {
      for (size_t id = 0; id < values_.size(); ++id) {
        if (depths_[id] == depth && is_reduced_[id] == is_reduced)
          values_[id] = evaluate(nest_.expressions[id]);
      }
    }
    if (depth != nest_.loops.size()) return emit_rest(depth, total);
    emit_stores();
    return nullptr;
  }

 private:
  /// A prefetch goes inside all of the loops, and inside those axes of a reduction that it depends on.
  size_t depth_of(const kernel::Address& address) const {
    size_t depth = axes_.size();
    while (depth > nest_.loops.size() && address.index.stride(axes_[depth - 1].id) == 0) --depth;
    return depth;
  }

  Value* emit_rest(size_t depth, Value* total) {
    if (words_ && depth + 1 == axes_.size()) return accumulate_words(total);
    return depth < axes_.size() ? emit_loops(depth, total) : accumulate(total);
  }

  void emit_stores() {
    for (const kernel::Store& store : nest_.stores) {
      Block block = block_at(store.address);
      for (const ExpressionId bind : store.binds) {
        Value* offset = bound_part({&bind, 1}, store.address.index, values_[index_of(bind)], 0);
        block.pointer = builder_.CreateGEP(memory_type(builder_, block.dtype), block.pointer, offset);
      }
      Steps values = values_[index_of(store.value)];
      values.resize(block.steps, values.front());
      emit_store(context_, block, values);
    }
  }

  /// Emits one axis as up to three loops: one of full steps, one of single vectors, and one for the
  /// remainder. A loop that has a limit rounds its trip count up to whole steps.
  Value* emit_loops(size_t depth, Value* total) {
    const Axis axis = axes_[depth];
    const int64_t step = axis == lanes_ ? context_.target().lanes() : axis == unrolled_ ? nest_.unroll : 1;
    const int64_t whole = axis.extent - axis.extent % step;
    Value* count = context_.trip_count(axis, nest_.limits);
    const auto emit_loop = [&](Value* begin, Value* end, int64_t size) {
      if (axis == unrolled_) steps_ = size;
      if (axis == lanes_) active_ = size;
      total = context_.loop_if_any(begin, end, size, total, [&](Value* counter, Value* carried) {
        context_.set_axis(axis.id, counter);
        return emit_inside(depth + 1, carried);
      });
    };
    const auto number = [&](int64_t value) { return builder_.getInt64(value); };
    const auto round_down = [&](Value* value, int64_t size) {
      return builder_.CreateMul(builder_.CreateUDiv(value, number(size)), number(size));
    };
    Value* has_remainder = builder_.CreateICmpSGT(count, number(whole));
    Value* end = builder_.CreateSelect(has_remainder, number(whole),
                                       round_down(builder_.CreateAdd(count, number(step - 1)), step));
    Value* begin = number(0);
    if (axis == lanes_ && nest_.vectors > 1 && whole >= nest_.vectors * step) {
      begin = round_down(end, nest_.vectors * step);
      emit_loop(number(0), begin, nest_.vectors * step);
    }
    if (whole > 0) emit_loop(begin, end, step);
    if (whole < axis.extent)
      emit_loop(number(whole), builder_.CreateSelect(has_remainder, number(axis.extent), number(whole)),
                axis.extent - whole);
    context_.set_axis(axis.id, nullptr);
    return total;
  }

  Steps emit_total() {
    const kernel::Reduction& reduction = *nest_.reduction;
    const kernel::Address& address = nest_.stores.front().address;
    const unsigned lanes =
        reduction.across_lanes ? nest_.vectors * context_.target().lanes() : block_at(address).width;
    // The loops carry an array with the total of each unrolled step.
    llvm::Constant* start = llvm::cast<llvm::Constant>(spread(builder_, identity(), lanes));
    Value* all = emit_rest(
        nest_.loops.size(),
        llvm::ConstantArray::get(llvm::ArrayType::get(start->getType(), steps_), std::vector(steps_, start)));
    const Steps earlier = reduction.resumes ? emit_load(context_, block_at(address)) : Steps();
    Steps totals;
    for (unsigned step = 0; step < steps_; ++step) {
      Value* total = builder_.CreateExtractValue(all, step);
      if (reduction.across_lanes) total = combine_lanes(total);
      totals.push_back(reduction.resumes ? combine(earlier[step], total) : total);
    }
    return totals;
  }

  Value* combine_lanes(Value* total) {
    // Integer sums use the reduction intrinsic. Given the tree of shuffles below, LLVM 19 drops lanes when it
    // turns a sum of byte products into vpdpbusd.
    if (nest_.reduction->reducer == Reducer::Sum && is_integer(result_type()))
      return builder_.CreateAddReduce(total);
    for (unsigned half = width_of(total) / 2; half > 1; half /= 2) {
      total = combine(builder_.CreateShuffleVector(total, llvm::createSequentialMask(0, half, 0)),
                      builder_.CreateShuffleVector(total, llvm::createSequentialMask(half, half, 0)));
    }
    Value* first = builder_.CreateExtractElement(total, uint64_t{0});
    return combine(first, builder_.CreateExtractElement(total, 1));
  }

  Value* value_at(ExpressionId id, size_t step) const {
    const Steps& values = values_[index_of(id)];
    return values[values.size() > 1 ? step : 0];
  }

  Value* accumulate(Value* totals) {
    for (unsigned step = 0; step < steps_; ++step)
      totals =
          builder_.CreateInsertValue(totals, add_term(builder_.CreateExtractValue(totals, step), step), step);
    return totals;
  }

  /// Takes all steps of the innermost axis at once.
  Value* accumulate_words(Value* totals) {
    const DType operands = words_->b->buffer.dtype;
    const auto load_words = [&](const kernel::Address& address) {
      Block block = block_at(address);
      block.dtype = DType::I32;
      block.lane_stride /= kernel::word_elements(operands);
      block.step_stride /= kernel::word_elements(operands);
      return emit_load(context_, block);
    };
    const Steps rows = load_words(*words_->a);
    Value* weights = load_words(*words_->b).front();
    for (unsigned step = 0; step < steps_; ++step) {
      Value* row = spread(builder_, rows[step % rows.size()], width_of(weights));
      Value* total = builder_.CreateExtractValue(totals, step);
      total = operands == DType::BF16 ? dots_.add_bf16_products(weights, row, total)
                                      : dots_.add_products(weights, row, total);
      totals = builder_.CreateInsertValue(totals, total, step);
    }
    return totals;
  }

  Value* add_term(Value* total, size_t step) {
    const ExpressionId id = total_of(nest_).operands.front();
    Value* term = value_at(id, step);
    const bool fills_lanes = !nest_.reduction->across_lanes || active_ == width_of(total);
    if (nest_.reduction->sums_products && is_float(result_type()) && fills_lanes) {
      const auto factor = [&](size_t index) {
        const ExpressionId operand = nest_.expressions[index_of(id)].operands[index];
        return spread(builder_, value_at(operand, step), width_of(total));
      };
      return builder_.CreateIntrinsic(llvm::Intrinsic::fma, {total->getType()},
                                      {factor(0), factor(1), total});
    }
    if (!nest_.reduction->across_lanes) return combine(total, spread(builder_, term, width_of(total)));
    return combine(total,
                   resize(builder_, spread(builder_, term, width()), active_, width_of(total), identity()));
  }

  DType result_type() const { return total_of(nest_).dtype; }
  llvm::Constant* identity() {
    return constant_of(builder_, kernel::identity_of(nest_.reduction->reducer, result_type()), result_type());
  }
  Value* combine(Value* a, Value* b) {
    return emit_function(context_, kernel::combiner_of(nest_.reduction->reducer), {a, b}, result_type(),
                         result_type());
  }

  unsigned width() const { return round_up(active_, context_.target().lanes()); }
  static int64_t stride_along(const Affine& index, std::optional<Axis> axis) {
    return axis ? index.stride(axis->id) : 0;
  }

  Block block_at(const kernel::Address& address) {
    Block block{address.buffer.dtype, context_.pointer(address)};
    block.lane_stride = stride_along(address.index, lanes_);
    block.step_stride = stride_along(address.index, unrolled_);
    if (block.lane_stride != 0) {
      block.width = width();
      block.active = active_;
    }
    if (block.step_stride != 0) block.steps = steps_;
    return block;
  }

  Steps evaluate(const Expression& expression) {
    if (std::holds_alternative<kernel::Total>(expression.form)) return emit_total();
    const auto* load = std::get_if<kernel::Load>(&expression.form);
    if (load != nullptr && expression.operands.empty()) return emit_load(context_, block_at(load->address));
    const Affine* index = index_used_by(expression);
    size_t count = index != nullptr && stride_along(*index, unrolled_) != 0 ? steps_ : 1;
    unsigned lanes = 0;
    for (const ExpressionId operand : expression.operands) {
      count = std::max(count, values_[index_of(operand)].size());
      lanes = std::max(lanes, width_of(values_[index_of(operand)].front()));
    }
    Steps results;
    for (size_t step = 0; step < count; ++step) {
      Steps operands;
      for (const ExpressionId operand : expression.operands)
        operands.push_back(spread(builder_, value_at(operand, step), lanes));
      results.push_back(evaluate_step(expression, operands, static_cast<int64_t>(step)));
    }
    return results;
  }

  Value* evaluate_step(const Expression& expression, const Steps& operands, int64_t step) {
    return std::visit(
        Overloaded{
            [&](kernel::Literal literal) -> Value* {
              return constant_of(builder_, literal, expression.dtype);
            },
            [&](const kernel::Position& position) {
              return emit_position(position.index,
                                   bound_part(expression.operands, position.index, operands, step));
            },
            [&](const kernel::OpenSize& open) { return context_.size(open.size); },
            [&](const kernel::Load& load) {
              return emit_bound_load(load.address,
                                     bound_part(expression.operands, load.address.index, operands, step));
            },
            [&](const kernel::Bind& bind) { return emit_bind(bind, operands.front()); },
            [&](Function function) {
              return emit_function(context_, function, operands,
                                   nest_.expressions[index_of(expression.operands.back())].dtype,
                                   expression.dtype);
            },
            [&](kernel::Total) -> Value* { throw InternalError("a total is evaluated step by step"); },
            [&](kernel::MultiplyAdd form) -> Value* {
              if (form.of_bytes) return dots_.add_products(operands[0], operands[1], operands[2]);
              if (!is_float(expression.dtype))
                return builder_.CreateAdd(builder_.CreateMul(operands[0], operands[1]), operands[2]);
              return builder_.CreateIntrinsic(llvm::Intrinsic::fma, {operands[0]->getType()}, operands);
            },
        },
        expression.form);
  }

  /// What the unrolled step and the bound axes add to an index.
  Value* bound_part(std::span<const ExpressionId> binds, const Affine& index, const Steps& positions,
                    int64_t step) {
    Value* sum = builder_.getInt64(step * stride_along(index, unrolled_));
    for (size_t operand = 0; operand < positions.size(); ++operand) {
      const Axis axis = std::get<kernel::Bind>(nest_.expressions[index_of(binds[operand])].form).axis;
      Value* stride = llvm::ConstantInt::getSigned(positions[operand]->getType(), index.stride(axis.id));
      sum = builder_.CreateAdd(spread(builder_, sum, width_of(stride)),
                               builder_.CreateMul(positions[operand], stride));
    }
    return sum;
  }

  Value* emit_position(const Affine& index, Value* bound) {
    Value* position = builder_.CreateAdd(spread(builder_, context_.index(index), width_of(bound)), bound);
    const int64_t stride = stride_along(index, lanes_);
    return stride == 0 ? position
                       : builder_.CreateAdd(spread(builder_, position, width()),
                                            lane_offsets(builder_, width(), stride));
  }

  Value* emit_bound_load(const kernel::Address& address, Value* offsets) {
    Block block = block_at(address);
    block.steps = 1;
    if (width_of(offsets) == 0) {
      block.pointer = builder_.CreateGEP(memory_type(builder_, block.dtype), block.pointer, offsets);
      return emit_load(context_, block).front();
    }
    block.width = width();
    block.active = active_;
    return emit_gather(context_, block, offsets);
  }

  Value* emit_bind(const kernel::Bind& bind, Value* given) {
    Value* position = builder_.CreateSExt(given, given->getType()->getWithNewBitWidth(64));
    Value* zero = llvm::Constant::getNullValue(position->getType());
    Value* extent = llvm::ConstantInt::get(position->getType(), bind.axis.extent);
    position = builder_.CreateSelect(builder_.CreateICmpSLT(position, zero),
                                     builder_.CreateAdd(position, extent), position);
    Value* outside = builder_.CreateICmpUGE(position, extent);
    Value* any =
        width_of(outside) == 0
            ? outside
            : builder_.CreateOrReduce(builder_.CreateAnd(outside, lane_mask(builder_, width(), active_)));
    context_.when(any, [&] { context_.raise_fault(bind.fault); });
    return builder_.CreateSelect(outside, zero, position);
  }

  EmitContext& context_;
  llvm::IRBuilderBase& builder_;
  DotEmitter dots_;
  const kernel::Nest& nest_;
  std::span<const kernel::Address> prefetches_;
  /// The loops, then the reduction's axes.
  std::vector<Axis> axes_;
  std::optional<Axis> lanes_;
  std::optional<Axis> unrolled_;
  /// Set if the nest multiplies narrow operands, and the machine can do so a word at a time.
  std::optional<planner::ShallowProduct> words_;
  /// For each expression, the number of loops around it, whether the reduction needs it, and its value in the
  /// code being emitted.
  std::vector<size_t> depths_;
  std::vector<bool> is_reduced_;
  std::vector<Steps> values_;
  /// The code being emitted covers this many lanes, and this many unrolled steps.
  int64_t active_ = 1;
  int64_t steps_ = 1;
};

}  // namespace

void emit_nest(EmitContext& context, const kernel::Nest& nest, std::span<const kernel::Address> prefetches) {
  for (const kernel::Address& address : prefetches) context.use_buffer(address.buffer);
  NestEmitter(context, nest, prefetches).emit_inside(0, nullptr);
}

}  // namespace fg::jit
