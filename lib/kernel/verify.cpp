#include "kernel/verify.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "kernel/hoist.h"
#include "kernel/written_memory.h"
#include "support/error.h"
#include "support/overloaded.h"

namespace fg::kernel {
namespace {

bool has_type_of_function(Function function, std::span<const DType> operands, DType result) {
  if (std::ssize(operands) != info(function).arity) return false;
  const DType from = operands.back();
  // The back ends can only select a 16-bit float, or convert it to or from f32.
  if (function == Function::Select)
    return operands[0] == DType::Bool && operands[1] == from && result == from;
  if (function == Function::Cast)
    return from == DType::F32 || result == DType::F32 || (!is_half(from) && !is_half(result));
  return !is_half(from) && operands.front() == from && result == result_dtype(function, from);
}

bool has_right_types(const Expression& expression, std::span<const DType> operands) {
  const DType result = expression.dtype;
  return std::visit(Overloaded{
                        [&](const Literal&) { return operands.empty(); },
                        [&](const Position&) { return result == DType::I64; },
                        [&](const OpenSize&) { return operands.empty() && result == DType::I64; },
                        [&](const Load& load) { return result == load.address.buffer.dtype; },
                        [&](const Bind&) {
                          return operands.size() == 1 && is_integer(operands[0]) && result == DType::I64;
                        },
                        [&](const Total&) { return operands.size() == 1 && operands[0] == result; },
                        [&](Function function) { return has_type_of_function(function, operands, result); },
                        [&](const MultiplyAdd& form) {
                          if (form.of_bytes) {
                            return result == DType::I32 &&
                                   std::ranges::equal(operands, std::array{result, DType::U32, result});
                          }
                          return !is_half(result) && operands.size() == 3 &&
                                 std::ranges::count(operands, result) == 3;
                        },
                    },
                    expression.form);
}

/// Returns whether a stage adds to its destination, and so reads it.
bool resumes(const Stage& stage) {
  const auto* nest = std::get_if<Nest>(&stage);
  return nest != nullptr ? nest->reduction && nest->reduction->resumes : std::get<Gemm>(stage).shape.resumes;
}

bool uses_role(const Address& address, AxisRole role) {
  return std::ranges::any_of(address.index.terms(),
                             [&](const Affine::Term& term) { return term.axis.id.role == role; });
}

AccessedBytes bytes_of(const Stage& stage, const Address& address) {
  const auto start = [](auto location) { return static_cast<int64_t>(location); };
  return {stage, address, address.buffer.is<ArgumentId>() ? 0 : std::visit(start, address.buffer.location)};
}

/// Records the stores of a stage that are certain to happen, in the memory that `Offset` points into.
template <typename Offset>
void record_stores(const Stage& stage, WrittenMemory& memory) {
  for_each_address(stage, [&](const Address& address, bool written) {
    // Shared memory holds the stores of all tiles, but scratch holds those of one.
    const bool is_certain = !uses_role(address, AxisRole::Bound) &&
                            (address.buffer.is<SharedOffset>() || !uses_role(address, AxisRole::Tile));
    if (written && address.buffer.is<Offset>() && is_certain) memory.write(bytes_of(stage, address));
  });
}

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel) {}

  void run() {
    for (phase_ = 0; phase_ < kernel_.phases.size(); ++phase_) {
      const Phase& phase = kernel_.phases[phase_];
      region_ = stage_ = 0;
      if (phase.condition) {
        const Argument& flag = argument(phase.condition->argument);
        if (flag.dtype != DType::Bool || flag.elements != 1) reject("the condition is not one boolean");
      }
      find_shared_stores();
      for (; region_ < phase.regions.size(); ++region_) check(phase.regions[region_]);
    }
  }

 private:
  template <typename... Arguments>
  [[noreturn]] void reject(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    throw InternalError(fmt::format("invalid {} kernel, in phase {}, region {}, stage {}: {}", kernel_.kind,
                                    phase_, region_, stage_,
                                    fmt::format(format, std::forward<Arguments>(arguments)...)));
  }

  const Argument& argument(ArgumentId id) const {
    if (index_of(id) >= kernel_.arguments.size()) reject("there is no argument {}", index_of(id));
    return kernel_.arguments[index_of(id)];
  }

  /// Collects the stores of the earlier phases that run whenever the current phase does.
  void find_shared_stores() {
    shared_ = {};
    for (const Phase& earlier : std::span(kernel_.phases).first(phase_)) {
      if (earlier.condition && earlier.condition != kernel_.phases[phase_].condition) continue;
      for (const Region& region : earlier.regions) {
        for (const Stage& stage : region.stages) record_stores<SharedOffset>(stage, shared_);
      }
    }
  }

  void check(const Region& region) {
    scratch_ = {};
    scope_.clear();
    stage_ = 0;
    open(region.axes, AxisRole::Tile);
    check(region.limits);
    for (; stage_ < region.stages.size(); ++stage_) {
      const Stage& stage = region.stages[stage_];
      scope_ = region.axes;
      std::visit([&](const auto& form) { check(form); }, stage);
      for_each_address(stage,
                       [&](const Address& address, bool written) { check_bounds(stage, address, written); });
      check_reads(stage, "is read before it is written, or after another buffer has overwritten it");
      record_stores<ScratchOffset>(stage, scratch_);
      // A stage's loads and stores interleave, so what it reads must survive its own stores.
      check_reads(stage, "overlaps another buffer that the stage writes");
    }
  }

  void open(std::span<const Axis> axes, AxisRole role) {
    for (const Axis axis : axes) {
      if (axis.id.role != role) reject("axis {} has the wrong role", to_text(axis));
      if (axis.extent < 1) reject("axis {} is empty", to_text(axis));
      if (std::ranges::count(scope_, axis.id, &Axis::id) > 0)
        reject("axis {} is opened twice", to_text(axis));
      scope_.push_back(axis);
    }
  }

  /// `binds` refers to `expressions`, and gives the index its bound axes.
  void check_scope(const Affine& index, std::span<const ExpressionId> binds = {},
                   std::span<const Expression> expressions = {}) const {
    std::vector<Axis> axes = scope_;
    for (const ExpressionId id : binds) {
      const auto* bind = std::get_if<Bind>(&defined(id, expressions).form);
      if (bind == nullptr) reject("%{} is not a bind", index_of(id));
      axes.push_back(bind->axis);
    }
    for (const Affine::Term& term : index.terms()) {
      if (std::ranges::count(axes, term.axis) == 0)
        reject("axis {}<{} is not in scope", to_text(term.axis), term.axis.extent);
    }
  }

  void check(const std::vector<Limit>& limits) const {
    for (const Limit& limit : limits) {
      check_scope(limit.index);
      if (limit.index.min() != limit.index.offset()) reject("a limit has a negative stride");
    }
  }

  const Expression& defined(ExpressionId id, std::span<const Expression> expressions) const {
    if (index_of(id) >= expressions.size()) reject("%{} is used before it is defined", index_of(id));
    return expressions[index_of(id)];
  }

  void check(const Expression& expression, std::span<const Expression> earlier) const {
    std::vector<DType> operands;
    for (const ExpressionId operand : expression.operands)
      operands.push_back(defined(operand, earlier).dtype);
    if (!has_right_types(expression, operands)) reject("%{} has the wrong type or operands", earlier.size());
    if (const Affine* index = index_used_by(expression)) check_scope(*index, expression.operands, earlier);
    if (const auto* bind = std::get_if<Bind>(&expression.form)) {
      if (bind->axis.id != bound_id(static_cast<ExpressionId>(earlier.size())))
        reject("%{} binds {}, which is not its own axis", earlier.size(), to_text(bind->axis));
      if (bind->fault < 0 || bind->fault > std::ssize(kernel_.faults))
        reject("there is no fault {}", bind->fault);
    }
  }

  void check(const Nest& nest) {
    if (nest.unroll > 1 && nest.loops.size() < 2) reject("there is no loop to unroll");
    if (std::ranges::count(nest.expressions, Expression::Form(Total{}), &Expression::form) !=
        (nest.reduction ? 1 : 0))
      reject("a nest must have one total if it has a reduction, and otherwise none");
    const size_t outside_reduction = scope_.size() + nest.loops.size();
    open(all_axes(nest), AxisRole::Loop);
    check(nest.limits);
    for (size_t id = 0; id < nest.expressions.size(); ++id)
      check(nest.expressions[id], std::span(nest.expressions).first(id));
    scope_.resize(outside_reduction);
    for (const auto& [address, value, binds] : nest.stores) {
      check_scope(address.index, binds, nest.expressions);
      if (defined(value, nest.expressions).dtype != address.buffer.dtype)
        reject("%{} has the wrong type for {}", index_of(value), to_text(address));
    }
    if (nest.reduction) check(*nest.reduction, nest);
  }

  void check(const Reduction& reduction, const Nest& nest) const {
    if (reduction.across_lanes && reduction.axes.empty()) reject("the reduction has no axis for its lanes");
    const Expression& total = total_of(nest);
    if (reduction.sums_products &&
        nest.expressions[index_of(total.operands.front())].form != Expression::Form(Function::Mul))
      reject("the term of a sum of products is not a product");
    const std::vector<size_t> depths = hoisted_depths(nest);
    for (const Store& store : nest.stores) {
      if (depths[index_of(store.value)] > nest.loops.size())
        reject("a stored value lies inside the reduction");
      if (reduction.resumes && (nest.stores.size() > 1 || &nest.expressions[index_of(store.value)] != &total))
        reject("a reduction that resumes must store only its total");
    }
  }

  void check(const Gemm& gemm) {
    open(gemm.loops, AxisRole::Loop);
    for_each_address(gemm, [&](const Address& address, bool /*written*/) { check_scope(address.index); });
    scope_.insert(scope_.end(), gemm.matrix_axes.begin(), gemm.matrix_axes.end());
    check(gemm.limits);
    if (gemm.matrix_axes.size() != (gemm.shape.is_open() ? gemm.shape.live_loops().size() : 0))
      reject("the GEMM's open loops do not each have an axis");
    const DType b = gemm.b.buffer.dtype;
    const DType a = gemm.a.buffer.dtype;
    // A product of bytes may mix signed and unsigned operands.
    if (b != gemm.shape.dtype || (is_float(b) ? a != b : size_of(a) != size_of(b)) ||
        gemm.c.buffer.dtype != (b == DType::BF16 ? DType::F32
                                : is_float(b)    ? b
                                                 : DType::I32))
      reject("the GEMM's matrices have the wrong types");
    if (std::ranges::count(kernel_.gemms, gemm.shape) == 0)
      reject("the GEMM's shape is not in the kernel's table");
  }

  void check_bounds(const Stage& stage, const Address& address, bool written) const {
    const Buffer& buffer = address.buffer;
    if (buffer.is<UnassignedScratch>()) reject("{} has no offset", to_text(address));
    int64_t size = buffer.is<ScratchOffset>() ? kernel_.scratch_bytes : kernel_.shared_bytes;
    if (const auto* id = std::get_if<ArgumentId>(&buffer.location)) {
      const auto& [dtype, elements, is_output] = argument(*id);
      if (dtype != buffer.dtype) reject("{} has the wrong type for its argument", to_text(address));
      if (written && !is_output) reject("{} writes to an input", to_text(address));
      size = elements * size_of(dtype);
    }
    const AccessedBytes bytes = bytes_of(stage, address);
    if (bytes.first < 0 || bytes.end() > size)
      reject("{} is out of bounds: it spans bytes [{}, {}) of {}", to_text(address), bytes.first, bytes.end(),
             size);
  }

  void check_reads(const Stage& stage, std::string_view fault) const {
    for_each_address(stage, [&](const Address& address, bool written) {
      if (address.buffer.is<ArgumentId>() || (written && !resumes(stage))) return;
      const WrittenMemory& memory = address.buffer.is<ScratchOffset>() ? scratch_ : shared_;
      if (!memory.holds(bytes_of(stage, address))) reject("{} {}", to_text(address), fault);
    });
  }

  const Kernel& kernel_;
  /// These three indices say which stage is being checked.
  size_t phase_ = 0;
  size_t region_ = 0;
  size_t stage_ = 0;
  std::vector<Axis> scope_;
  WrittenMemory scratch_;
  WrittenMemory shared_;
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).run(); }

}  // namespace fg::kernel
