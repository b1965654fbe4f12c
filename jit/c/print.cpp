// Every axis is a plain loop, and vectors are left to the C compiler. Structs of the kernel IR are taken
// apart by structured bindings, so that a new field fails to compile until it is given a meaning here.
#include "jit/c/print.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "jit/c/helpers.h"
#include "jit/c/syntax.h"
#include "jit/c/writer.h"
#include "jit/compile.h"
#include "kernel/hoist.h"
#include "kernel/verify.h"
#include "support/overloaded.h"

namespace fg::jit::c {
namespace {

using kernel::Expression;
using kernel::ExpressionId;

constexpr std::string_view kPrelude = R"(
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#if FLT_RADIX != 2 || FLT_MANT_DIG != 24 || DBL_MANT_DIG != 53
#error "This file needs IEEE 754 float and double."
#endif
#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "Build this file without -ffast-math or -ffinite-math-only, which would change its results."
#endif

// Each elementwise operation rounds its own result.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("fp-contract=off")
#else
#pragma STDC FP_CONTRACT OFF
#endif
)";

/// The sums that a GEMM keeps at once: few enough for the vector registers of any CPU.
constexpr int64_t kGemmColumns = 32;

class Printer {
 public:
  void print_kernel(const kernel::Kernel& kernel, const std::string& name) {
    verify(kernel);
    shared_ = std::ssize(kernel.arguments);
    line("");
    open(fmt::format("static int {}(unsigned char* const* buffers, unsigned char* scratch) ", name));
    line("(void)buffers, (void)scratch;");
    for (const auto& [regions, condition] : kernel.phases) {
      if (condition)
        open(fmt::format("if ({}*buffers[{}]) ", condition->value ? "" : "!", index_of(condition->argument)));
      for (const auto& [axes, stages, limits] : regions) {
        const size_t outside = out_.depth();
        limits_ = limits;
        for (const Axis axis : axes) open_loop(axis);
        for (const kernel::Stage& stage : stages) print_stage(stage);
        close_to(outside);
      }
      close_to(1);
    }
    line("return 0;");
    close_to(0);
  }

  std::string text() const {
    return std::string(kPrelude) + std::string(uses_sizes_ ? kSizeFunctions : "") + helpers_.definitions() +
           out_.text();
  }

 private:
  void line(std::string_view code) { out_.line(code); }
  void open(const std::string& head) { out_.open(head); }
  void close_to(size_t depth) {
    out_.close_to(depth);
    std::erase_if(counters_, [&](const auto& entry) { return entry.second > depth; });
  }
  /// A loop of one step has no counter, as no index mentions one.
  void open_loop(std::string_view name, int64_t extent, std::string_view conditions = "") {
    if (extent != 1)
      open(fmt::format("for (int64_t {0} = 0; {0} < {1}{2}; ++{0}) ", name, extent, conditions));
  }
  void open_loop(Axis axis) {
    if (axis.extent == 1) return;
    counters_[axis.id] = out_.depth() + 1;
    open_loop(counter(axis), axis.extent, conditions_on(axis));
  }

  /// Prints the limits that use the axis, each after " && ". Axes that have no counter yet are taken to be 0.
  std::string conditions_on(Axis axis) {
    std::string text;
    for (const auto& [index, bound] : limits_) {
      if (index.stride(axis.id) == 0) continue;
      Affine known(index.offset());
      for (const Affine::Term& part : index.terms())
        known.add(part.axis, counters_.contains(part.axis.id) ? part.stride : 0);
      text += fmt::format(" && {} < {}", index_text(known), size_text(bound));
    }
    return text;
  }

  std::string size_text(const Size& size) {
    uses_sizes_ = true;
    return size_expression(size, fmt::format("((const int64_t*)buffers[{}])", shared_ + 1));
  }

  void print_stage(const kernel::Stage& stage) {
    const size_t outside = out_.depth();
    open("");
    pointers_.clear();
    limits_ = limits_of(stage);
    kernel::for_each_address(stage, [&](const kernel::Address& address, bool /*written*/) {
      const auto [entry, is_new] =
          pointers_.try_emplace(address.buffer, fmt::format("p{}", pointers_.size()));
      if (is_new) line(fmt::format("unsigned char* {} = {};", entry->second, start_of(address.buffer)));
    });
    std::visit([&](const auto& kind) { print(kind); }, stage);
    close_to(outside);
  }

  std::string start_of(const kernel::Buffer& buffer) const {
    if (const auto* argument = std::get_if<kernel::ArgumentId>(&buffer.location))
      return fmt::format("buffers[{}]", index_of(*argument));
    if (const auto* offset = std::get_if<kernel::ScratchOffset>(&buffer.location))
      return fmt::format("scratch + {}", fmt::underlying(*offset));
    return fmt::format("buffers[{}] + {}", shared_,
                       fmt::underlying(std::get<kernel::SharedOffset>(buffer.location)));
  }

  /// Prints an index. A bound axis is named by the variable of its Bind in `binds`, and any other axis by its
  /// loop counter.
  std::string index_text(const Affine& index, std::span<const ExpressionId> binds = {}) const {
    return c::index_text(index, [&](Axis axis) {
      const std::optional<ExpressionId> bind = find_bind(axis, binds, expressions_);
      return bind ? variable(*bind) : counter(axis);
    });
  }

  std::string load(const kernel::Buffer& buffer, std::string_view index) {
    return fmt::format("{}({}, {})", helpers_.load(buffer.dtype), pointers_.at(buffer), index);
  }
  void store(const kernel::Buffer& buffer, std::string_view index, std::string_view value) {
    line(fmt::format("{}({}, {}, {});", helpers_.store(buffer.dtype), pointers_.at(buffer), index, value));
  }

  void print(const kernel::Nest& nest) {
    const auto& [loops, unroll, vectors, expressions, stores, reduction, limits] = nest;
    expressions_ = expressions;
    descend(nest, 0, loops.size());
    for (const auto& [address, value, binds] : stores)
      store(address.buffer, index_text(address.index, binds), variable(value));
  }

  /// Prints the expressions of each depth from `first` to `last`, and opens the loops that lead to them.
  void descend(const kernel::Nest& nest, size_t first, size_t last) {
    const std::vector<Axis> axes = all_axes(nest);
    const std::vector<size_t> depths = hoisted_depths(nest);
    for (size_t depth = first; depth <= last; ++depth) {
      if (depth > 0) open_loop(axes[depth - 1]);
      for (size_t id = 0; id < depths.size(); ++id) {
        if (depths[id] == depth) print_expression(nest, static_cast<ExpressionId>(id));
      }
    }
  }

  /// Prints the loops of the reduction, and returns its result.
  std::string print_total(const kernel::Nest& nest) {
    const Expression& total = total_of(nest);
    const auto& [reducer, axes, across_lanes, resumes, sums_products] = nest.reduction.value();
    // The planner expects each lane to sum only a part of a long row, which limits rounding error. This code
    // has no lanes, so it gets the same accuracy from a total in f64.
    const bool widens = across_lanes && reducer == Reducer::Sum && total.dtype == DType::F32;
    const DType dtype = widens ? DType::F64 : total.dtype;
    const std::string combine = helpers_.function(kernel::combiner_of(reducer), dtype, dtype);
    const std::string_view widen = widens ? "(double)" : "";
    line(fmt::format("{} total = {};", type_name(dtype),
                     literal(kernel::identity_of(reducer, dtype).bits, dtype)));
    const size_t outside = out_.depth();
    descend(nest, nest.loops.size() + 1, nest.loops.size() + axes.size());
    line(fmt::format("total = {}(total, {}{});", combine, widen, variable(total.operands.front())));
    close_to(outside);
    if (resumes) {
      const auto& [address, value, binds] = nest.stores.front();
      line(fmt::format("total = {}({}{}, total);", combine, widen,
                       load(address.buffer, index_text(address.index, binds))));
    }
    return widens ? "(float)total" : "total";
  }

  void print_expression(const kernel::Nest& nest, ExpressionId id) {
    const auto& [form, dtype, operands] = expressions_[index_of(id)];
    const std::string name = variable(id);
    const auto define = [&](std::string_view value) {
      line(fmt::format("{} {} = {};", type_name(dtype), name, value));
    };
    const auto define_call = [&](std::string_view function) {
      std::vector<std::string> arguments;
      for (const ExpressionId operand : operands) arguments.push_back(variable(operand));
      define(fmt::format("{}({})", function, fmt::join(arguments, ", ")));
    };
    std::visit(
        Overloaded{
            [&](kernel::Literal constant) { define(literal(constant.bits, dtype)); },
            [&](const kernel::Position& position) { define(index_text(position.index, operands)); },
            [&](const kernel::OpenSize& open) { define(size_text(open.size)); },
            [&](const kernel::Load& read) {
              define(load(read.address.buffer, index_text(read.address.index, operands)));
            },
            [&](const kernel::Bind& bind) { print_bind(name, bind, variable(operands.front())); },
            [&](Function function) {
              define_call(helpers_.function(function, expressions_[index_of(operands.back())].dtype, dtype));
            },
            [&](kernel::Total) { define(print_total(nest)); },
            [&](kernel::MultiplyAdd product) {
              define_call(product.of_bytes ? helpers_.dot_bytes() : helpers_.multiply_add(dtype));
            },
        },
        form);
  }

  void print_bind(std::string_view name, const kernel::Bind& bind, std::string_view given) {
    const auto& [axis, fault] = bind;
    line(fmt::format("int64_t {} = {};", name, given));
    line(fmt::format("if ({0} < 0) {0} += {1};", name, axis.extent));
    line(fmt::format("if ({0} < 0 || {0} >= {1}) return {2};", name, axis.extent, fault));
  }

  /// The indices of a GEMM's three matrices, in the loops that are open.
  struct Indices {
    std::string a, b, c;
  };

  static void advance(Indices& indices, const std::string& name, const kernel::GemmLoop& loop) {
    const auto& [extent, a, b, c] = loop;
    if (extent != 1)
      indices = {indices.a + term(a, name), indices.b + term(b, name), indices.c + term(c, name)};
  }

  void enter(Indices& indices, const std::string& name, const kernel::GemmLoop& loop) {
    open_loop(name, loop.extent);
    advance(indices, name, loop);
  }

  /// Enters the loop that has this place among the GEMM's live counts.
  void enter_live(Indices& indices, const std::string& name, const kernel::Gemm& gemm, size_t place) {
    const kernel::GemmLoop loop = gemm.shape.live_loops()[place];
    if (gemm.matrix_axes.empty() || loop.extent == 1) return enter(indices, name, loop);
    const Axis axis = gemm.matrix_axes[place];
    open_loop(axis);
    advance(indices, counter(axis), loop);
  }

  void print(const kernel::Gemm& gemm) {
    const auto& [loops, shape, a, b, c, limits, matrix_axes] = gemm;
    for (const Axis axis : loops) open_loop(axis);
    const int64_t whole = shape.columns / kGemmColumns;
    if (whole > 0) print_panels(gemm, 0, whole, kGemmColumns);
    if (const int64_t rest = shape.columns % kGemmColumns) print_panels(gemm, whole * kGemmColumns, 1, rest);
  }

  void print_panels(const kernel::Gemm& gemm, int64_t first, int64_t panels, int64_t width) {
    const auto& [dtype, rows, depth, columns, batches, repeats, resumes, open_loops, packed_panels, may_pair,
                 next_a] = gemm.shape;
    const int64_t word = kernel::word_elements(dtype);
    const DType sum = gemm.c.buffer.dtype;
    const size_t outside = out_.depth();
    Indices at{index_text(gemm.a.index), index_text(Affine(first * word).add(gemm.b.index)),
               index_text(Affine(first).add(gemm.c.index))};
    open("");
    if (packed_panels.extent > 1) enter(at, "packed_panel", packed_panels);
    enter(at, "panel", {panels, 0, width * word, width});
    for (size_t index = 0; index < repeats.size(); ++index)
      enter_live(at, fmt::format("repeat{}", index), gemm, runtime::kLiveRepeats + index);
    enter_live(at, "row", gemm, runtime::kLiveRows);

    const std::string each_column = fmt::format("for (int64_t column = 0; column < {}; ++column) ", width);
    const std::string result = at.c + " + column";
    const size_t in_row = out_.depth();
    line(fmt::format("{} sums[{}];", type_name(sum), width));
    line(fmt::format("{}sums[column] = {};", each_column, resumes ? load(gemm.c.buffer, result) : "0"));
    for (size_t index = 0; index < batches.size(); ++index)
      enter(at, fmt::format("batch{}", index), batches[index]);
    enter_live(at, "depth", gemm, runtime::kLiveDepth);
    if (word > 1) enter(at, "part", gemm.shape.word_loop());
    const auto widened = [&](const kernel::Buffer& buffer, const std::string& index) {
      if (buffer.dtype == sum) return load(buffer, index);
      return fmt::format("{}({})", helpers_.function(Function::Cast, buffer.dtype, sum), load(buffer, index));
    };
    line(fmt::format("{} factor = {};", type_name(sum), widened(gemm.a.buffer, at.a)));
    line(fmt::format("{}sums[column] = {}(factor, {}, sums[column]);", each_column,
                     helpers_.multiply_add(sum), widened(gemm.b.buffer, at.b + term(word, "column"))));
    close_to(in_row);
    open(each_column);
    store(gemm.c.buffer, result, "sums[column]");
    close_to(outside);
  }

  Helpers helpers_;
  bool uses_sizes_ = false;
  Writer out_;
  /// The index of shared memory among the buffers of the kernel being printed.
  int64_t shared_ = 0;
  /// The depth of the block of each loop that is open.
  std::map<AxisId, size_t> counters_;
  /// These three describe the stage being printed.
  std::span<const kernel::Limit> limits_;
  std::map<kernel::Buffer, std::string> pointers_;
  std::span<const Expression> expressions_;
};

}  // namespace

std::string print_kernels(std::span<const kernel::Kernel> kernels) {
  Printer printer;
  for (size_t index = 0; index < kernels.size(); ++index)
    printer.print_kernel(kernels[index], kernel_name(kernels, index));
  return printer.text();
}

}  // namespace fg::jit::c
