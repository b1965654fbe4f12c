// What follows from a device's limits.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "jit/opencl/device.h"
#include "support/wording.h"

namespace fg::jit::opencl {
namespace {

/// A group takes about this many elements at a time, as many items with short vectors or as few with long
/// ones.
constexpr int64_t kLanesOfGroup = 1024;
/// A GPU prefers scalars, but still moves 16 bytes for each item most quickly.
constexpr int64_t kLeastWidth = 4;
constexpr int64_t kMostWidth = 16;
/// The parameters of each argument, and those that all kernels have.
constexpr int64_t kArgumentBytes = 16;
constexpr int64_t kOtherParameterBytes = 48;

int64_t power_below(int64_t number) { return static_cast<int64_t>(std::bit_floor<uint64_t>(number)); }

std::optional<std::string> find_obstacle(const kernel::Expression& expression, const Limits& limits) {
  if (expression.dtype == DType::F64 && !limits.has_f64)
    return "it computes in float64, which the device lacks";
  if (expression.dtype != DType::F32) return std::nullopt;
  const auto* function = std::get_if<Function>(&expression.form);
  if (function == nullptr && !std::holds_alternative<kernel::Total>(expression.form)) return std::nullopt;
  if (!limits.keeps_denormals) return "it computes in float32, whose denormals the device flushes to zero";
  if (function != nullptr && (*function == Function::Div || *function == Function::Sqrt) &&
      !limits.rounds_division)
    return "it divides or takes a square root, which the device does not round correctly";
  return std::nullopt;
}

}  // namespace

kernel::Target target_for(const Limits& limits) {
  const int64_t width = power_below(std::clamp(limits.preferred_floats, kLeastWidth, kMostWidth));
  // Room is kept for the partial results of teams, which are at most one vector of 64-bit numbers for each
  // item.
  const int64_t items = power_below(std::max<int64_t>(
      std::min({limits.group_items, kLanesOfGroup / width, limits.local_bytes / (16 * width)}), 1));
  return {.has_gemm = false,
          .groups = {.items = items,
                     .width = width,
                     .local_bytes = limits.local_bytes - 8 * items * width - 2 * kernel::kCacheLine,
                     .compute_units = limits.compute_units,
                     .most_arguments = (limits.parameter_bytes - kOtherParameterBytes) / kArgumentBytes}};
}

std::optional<std::string> find_obstacle(const kernel::Kernel& kernel, const Limits& limits) {
  if (const int64_t most = target_for(limits).groups.most_arguments; std::ssize(kernel.arguments) > most)
    return fmt::format("it has {} operands and results, and the device passes at most {}",
                       kernel.arguments.size(), most);
  int64_t largest = kernel.scratch_bytes;
  for (const kernel::Argument& argument : kernel.arguments)
    largest = std::max(largest, argument.elements * size_of(argument.dtype));
  if (largest > limits.buffer_bytes)
    return fmt::format("it needs a buffer of {}, and the device's largest is {}", format_bytes(largest),
                       format_bytes(limits.buffer_bytes));
  for (const kernel::Phase& phase : kernel.phases) {
    for (const kernel::Region& region : phase.regions) {
      for (const kernel::Stage& stage : region.stages) {
        for (const kernel::Expression& expression : std::get<kernel::Nest>(stage).expressions) {
          if (auto obstacle = find_obstacle(expression, limits)) return obstacle;
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace fg::jit::opencl
