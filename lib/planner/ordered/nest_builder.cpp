#include "planner/ordered/nest_builder.h"

#include <utility>

namespace fg::planner {
namespace {

/// A kernel only moves 16-bit floats, and converts them to and from f32.
DType computed_in(DType dtype) { return is_half(dtype) ? DType::F32 : dtype; }

}  // namespace

ExpressionId NestBuilder::load(const Buffer& buffer, const Affine& index) {
  return add(Load{{buffer, index}}, buffer.dtype, binds_of(index));
}

ExpressionId NestBuilder::load(const Operand& operand, const Affine& index) {
  if (operand.size) {
    const ExpressionId size = add(OpenSize{*operand.size}, DType::I64);
    if (operand.buffer.dtype != DType::Bool) return size;
    return apply(Function::Less, {add(Position{index}, DType::I64, binds_of(index)), size});
  }
  return operand.literal ? literal(*operand.literal, operand.buffer.dtype) : load(operand.buffer, index);
}

ExpressionId NestBuilder::apply(Function function, std::vector<ExpressionId> operands) {
  const DType result = result_dtype(function, dtype(operands.back()));
  for (ExpressionId& operand : operands) operand = cast(operand, computed_in(dtype(operand)));
  return cast(add(function, computed_in(result), std::move(operands)), result);
}

ExpressionId NestBuilder::cast(ExpressionId value, DType dtype) {
  const DType from = this->dtype(value);
  if (from == dtype) return value;
  const bool is_direct = from == DType::F32 || dtype == DType::F32 || (!is_half(from) && !is_half(dtype));
  return add(Function::Cast, dtype, {is_direct ? value : cast(value, DType::F32)});
}

Axis NestBuilder::bind(ExpressionId position, int64_t extent, int32_t fault) {
  const Axis axis{bound_id(static_cast<ExpressionId>(nest_.expressions.size())), extent};
  add(Bind{axis, fault}, DType::I64, {position});
  return axis;
}

void NestBuilder::store(const Buffer& buffer, const Affine& index, ExpressionId value) {
  nest_.stores.push_back({{buffer, index}, value, binds_of(index)});
}

ExpressionId NestBuilder::add(Expression::Form form, DType dtype, std::vector<ExpressionId> operands) {
  nest_.expressions.push_back({std::move(form), dtype, std::move(operands)});
  return static_cast<ExpressionId>(nest_.expressions.size() - 1);
}

Buffer take_scratch(int64_t& bytes, DType dtype, int64_t elements) {
  const ScratchOffset offset{bytes};
  bytes += round_up(elements * size_of(dtype), kCacheLine);
  return {offset, dtype};
}

}  // namespace fg::planner
