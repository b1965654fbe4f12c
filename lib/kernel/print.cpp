#include <fmt/format.h>

#include <bit>
#include <cstdlib>

#include "kernel/kernel.h"
#include "support/overloaded.h"

namespace fg::kernel {
namespace {

std::string text_of(std::span<const Axis> axes) {
  std::string text;
  for (const Axis axis : axes) text += fmt::format(" {}<{}", to_text(axis), axis.extent);
  return text;
}

std::string text_of(const Affine& index) {
  std::string text = index.offset() != 0 || index.terms().empty() ? std::to_string(index.offset()) : "";
  for (const auto& [axis, stride] : index.terms()) {
    if (stride < 0 || !text.empty()) text += stride < 0 ? "-" : "+";
    text += (std::abs(stride) == 1 ? "" : fmt::format("{}*", std::abs(stride))) + to_text(axis);
  }
  return text;
}

std::string text_of(const std::vector<Limit>& limits) {
  std::string text;
  for (const auto& [index, bound] : limits)
    text += fmt::format(", while {} < {}", text_of(index), to_string(bound));
  return text;
}

std::string text_of(ArgumentId argument) { return fmt::format("arg{}", index_of(argument)); }
std::string text_of(ScratchOffset offset) { return fmt::format("scratch@{}", fmt::underlying(offset)); }
std::string text_of(SharedOffset offset) { return fmt::format("shared@{}", fmt::underlying(offset)); }
std::string text_of(UnassignedScratch name) { return fmt::format("unassigned{}", fmt::underlying(name)); }

std::string text_of(const Expression& expression) {
  std::string operands;
  for (const ExpressionId id : expression.operands) operands += fmt::format(" %{}", index_of(id));
  return std::visit(
      Overloaded{
          [&](const Literal& literal) {
            if (expression.dtype != DType::F32) return fmt::format("{:#x}", literal.bits);
            return fmt::format("{}", std::bit_cast<float>(static_cast<uint32_t>(literal.bits)));
          },
          [&](const Position& position) { return text_of(position.index); },
          [&](const OpenSize& open) { return to_string(open.size); },
          [&](const Load& load) { return to_text(load.address); },
          [&](const Bind& bind) { return fmt::format("bind{} to{}", text_of({&bind.axis, 1}), operands); },
          [&](Function function) { return std::string(info(function).name) + operands; },
          [&](const MultiplyAdd& form) { return (form.of_bytes ? "dot_bytes" : "multiply_add") + operands; },
          [&](const Total&) { return "total" + operands; },
      },
      expression.form);
}

std::string text_of(const Nest& nest) {
  std::string text = (nest.reduction ? "    reduce" : "    loop") + text_of(nest.loops);
  if (nest.reduction) {
    text += fmt::format(" by {} over{}{}", info(combiner_of(nest.reduction->reducer)).name,
                        text_of(nest.reduction->axes), nest.reduction->resumes ? ", resuming" : "");
  }
  if (const std::optional<Axis> lanes = lane_axis(nest))
    text += fmt::format(", lanes {} x{}", to_text(*lanes), nest.vectors);
  if (nest.unroll > 1) text += fmt::format(", unroll {}", nest.unroll);
  text += text_of(nest.limits) + "\n";
  for (size_t id = 0; id < nest.expressions.size(); ++id) {
    text += fmt::format("      %{}: {} = {}\n", id, fg::name_of(nest.expressions[id].dtype),
                        text_of(nest.expressions[id]));
  }
  for (const Store& store : nest.stores)
    text += fmt::format("      {} = %{}\n", to_text(store.address), index_of(store.value));
  return text;
}

std::string text_of(const Gemm& gemm) {
  const GemmShape& shape = gemm.shape;
  const auto loop = [](const char* name, const GemmLoop& steps) {
    return fmt::format(" {} {} ({},{},{})", name, steps.extent, steps.a, steps.b, steps.c);
  };
  std::string text =
      fmt::format("    gemm{}: {} columns {}", text_of(gemm.loops), fg::name_of(shape.dtype), shape.columns) +
      loop("rows", shape.rows) + loop("depth", shape.depth);
  for (const GemmLoop& steps : shape.batches) text += loop("batch", steps);
  for (const GemmLoop& steps : shape.repeats) text += loop("repeat", steps);
  if (shape.panels.extent > 1) text += loop("panels", shape.panels);
  if (shape.pairs) text += " paired";
  if (shape.next_a != 0) text += " prefetching";
  if (!gemm.matrix_axes.empty()) text += ", as" + text_of(gemm.matrix_axes);
  return text + text_of(gemm.limits) +
         fmt::format("\n      {} {} {} * {}\n", to_text(gemm.c), shape.resumes ? "+=" : "=", to_text(gemm.a),
                     to_text(gemm.b));
}

}  // namespace

std::string to_text(Axis axis) {
  // The letters stand for a tile, a gathered position and a loop.
  return fmt::format("{}{}", is_tile_axis(axis) ? 't' : is_bound_axis(axis) ? 'g' : 'i', axis.id.number);
}

std::string to_text(const Address& address) {
  const std::string buffer =
      std::visit([](auto location) { return text_of(location); }, address.buffer.location);
  return fmt::format("{}[{}]", buffer, text_of(address.index));
}

std::string to_text(const Kernel& kernel) {
  std::string text = fmt::format("{} kernel, {} bytes of scratch, {} shared\n", kernel.kind,
                                 kernel.scratch_bytes, kernel.shared_bytes);
  for (const Phase& phase : kernel.phases) {
    text += fmt::format("phase of {} tiles", phase.tiles());
    if (const auto& condition = phase.condition)
      text += fmt::format(", {} {}", condition->value ? "if" : "unless", text_of(condition->argument));
    text += "\n";
    for (const Region& region : phase.regions) {
      text += fmt::format("  region{}{}\n", text_of(region.axes), text_of(region.limits));
      for (const Stage& stage : region.stages)
        text += std::visit([](const auto& form) { return text_of(form); }, stage);
    }
  }
  return text;
}

}  // namespace fg::kernel
