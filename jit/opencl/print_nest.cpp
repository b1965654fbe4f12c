#include "jit/opencl/print_nest.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "jit/c/syntax.h"
#include "kernel/hoist.h"
#include "support/overloaded.h"

namespace fg::jit::opencl {
namespace {

/// One item combines at most this many partial results in a round.
constexpr int64_t kMostPartials = 16;

std::string vector_of(DType dtype, int64_t width, const std::function<std::string(int64_t lane)>& lane_text) {
  std::vector<std::string> lanes;
  while (std::ssize(lanes) < width) lanes.push_back(lane_text(std::ssize(lanes)));
  return fmt::format("({})({})", vector_type(dtype, width), fmt::join(lanes, ", "));
}

}  // namespace

std::string limits_text(std::span<const kernel::Limit> limits) {
  std::string text;
  for (const auto& [index, bound] : limits)
    text += fmt::format(" && {} < {}", c::index_text(index), c::size_expression(bound, "symbols"));
  return text;
}

NestPrinter::NestPrinter(const kernel::Nest& nest, const kernel::WorkGroups& groups,
                         std::string_view scratch_space, c::Writer& out, VectorHelpers& helpers)
    : split_(split_work(nest, groups)),
      nest_(nest),
      items_(groups.items),
      scratch_space_(scratch_space),
      out_(&out),
      helpers_(&helpers),
      is_vector_(varies_along(nest, split_.lanes)),
      is_per_row_(varies_along(nest, split_.rows)),
      result_width_(nest.reduction && nest.reduction->across_lanes ? 1 : split_.width) {
  nest_.loops = split_.parallel;
  nest_.loops.insert(nest_.loops.end(), split_.ordered.begin(), split_.ordered.end());
  depths_ = hoisted_depths(nest_);
  for (int64_t members = split_.team; members > 1; members /= kMostPartials) teams_.push_back(members);
}

int64_t NestPrinter::partial_bytes() const {
  return teams_.empty() ? 0 : split_.blocks * split_.team * result_width_ * size_of(total_of(nest_).dtype);
}

void NestPrinter::print_round(size_t round) {
  const size_t outside = out_->depth();
  open_block(round);
  if (teams_.empty()) {
    print_result([&] { print_terms(); });
  } else if (round == teams_.size()) {
    print_result([&] { print_partials(teams_.back(), 1); });
  } else {
    if (round == 0) {
      print_expressions(0, nest_.loops.size());
      print_terms();
    } else {
      print_partials(kMostPartials, teams_[round]);
    }
    out_->line(partial("member") + " = total0;");
  }
  out_->close_to(outside);
}

/// Defines the pointers, and the counters of the item's block.
void NestPrinter::open_block(size_t round) {
  const int64_t members = round < teams_.size() ? teams_[round] : 1;
  if (teams_.empty()) {
    out_->open(fmt::format("for (index_t block = item; block < {}; block += {}) ", split_.blocks, items_));
  } else {
    // Neighbouring items are members of one team if neighbouring terms are adjacent in memory.
    out_->open(fmt::format("if (item < {}) ", split_.blocks * members));
    out_->line(nest_.reduction.value().across_lanes
                   ? fmt::format("const int block = item / {0}, member = item % {0};", members)
                   : fmt::format("const int block = item % {0}, member = item / {0};", split_.blocks));
  }
  int64_t inner = split_.blocks;
  for (const Axis axis : split_.parallel) {
    const int64_t count = axis.extent / split_.step_of(axis);
    inner /= count;
    out_->line(fmt::format("const index_t {} = (uindex_t)block / {} % {} * {};", c::counter(axis), inner,
                           count, split_.step_of(axis)));
  }
  open_axes_ = split_.parallel;
  if (const std::string live = conditions(std::nullopt); !live.empty())
    out_->open(fmt::format("if ({}) ", live.substr(4)));

  pointers_.clear();
  kernel::for_each_address(nest_, [&](const kernel::Address& address, bool /*written*/) {
    const kernel::Buffer& buffer = address.buffer;
    const auto [entry, is_new] = pointers_.try_emplace(buffer, fmt::format("p{}", pointers_.size()));
    if (!is_new) return;
    const bool is_scratch = buffer.is<kernel::ScratchOffset>();
    const int64_t number =
        std::visit([](auto location) { return static_cast<int64_t>(location); }, buffer.location);
    const std::string start = buffer.is<kernel::ArgumentId>()
                                  ? fmt::format("arg{}", number)
                                  : fmt::format("({} + {})", is_scratch ? "scratch" : "shared", number);
    out_->line(fmt::format("{0} {1}* {2} = ({0} {1}*){3};", is_scratch ? scratch_space_ : "__global",
                           vector_type(buffer.dtype, 1), entry->second, start));
  });
}

void NestPrinter::open_loop(Axis axis, bool is_shared) {
  if (axis.extent == 1) return;
  open_axes_.push_back(axis);
  const int64_t step = split_.step_of(axis);
  out_->open(fmt::format("for (index_t {0} = {1}; {0} < {2}{3}; {0} += {4}) ", c::counter(axis),
                         is_shared ? fmt::format("member * {}", step) : "0", axis.extent, conditions(axis),
                         is_shared ? step * split_.team : step));
}

/// The limits that use the axis, or else any of the parallel loops. Axes that have no counter yet are taken
/// to be 0.
std::string NestPrinter::conditions(std::optional<Axis> axis) const {
  std::vector<kernel::Limit> known;
  for (const auto& [index, bound] : nest_.limits) {
    const auto is_used = [&](Axis one) { return index.stride(one.id) != 0; };
    if (axis ? !is_used(*axis) : std::ranges::none_of(split_.parallel, is_used)) continue;
    known.push_back({Affine(index.offset()), bound});
    for (const auto& [other, stride] : index.terms()) {
      if (is_tile_axis(other) || std::ranges::count(open_axes_, other) > 0)
        known.back().index.add(other, stride);
    }
  }
  return limits_text(known);
}

/// Prints the expressions of those depths, and opens the loops that lead to them. Without `print_total`, it
/// leaves out the Total and all that follows from it.
void NestPrinter::print_expressions(size_t first_depth, size_t last_depth,
                                    const std::function<void()>& print_total) {
  const std::vector<Axis> axes = all_axes(nest_);
  const std::vector<bool> is_wanted =
      nest_.reduction && !print_total ? find_reduced(nest_) : std::vector(depths_.size(), true);
  for (size_t depth = first_depth; depth <= last_depth; ++depth) {
    if (depth > split_.parallel.size())
      open_loop(axes[depth - 1], split_.team > 1 && axes[depth - 1] == split_.shared);
    for (size_t number = 0; number < depths_.size(); ++number) {
      const auto id = static_cast<ExpressionId>(number);
      if (depths_[number] != depth || !is_wanted[number]) continue;
      if (std::holds_alternative<kernel::Total>(expression(id).form)) {
        if (!print_total) continue;
        print_total();
      }
      for (int64_t row = 0; row < rows_of(id); ++row) print_expression(id, row);
    }
  }
}

void NestPrinter::print_result(const std::function<void()>& print_total) {
  print_expressions(0, nest_.loops.size(), print_total);
  for (const kernel::Store& one : nest_.stores) {
    for (int64_t row = 0; row < split_.unroll; ++row) store(one, row);
  }
}

/// Reduces the item's terms into `total0`, `total1` and so on, one for each row.
void NestPrinter::print_terms() {
  const kernel::Reduction& reduction = nest_.reduction.value();
  const kernel::Expression& total = total_of(nest_);
  const ExpressionId term = total.operands.front();
  const int64_t width = split_.width;
  const std::string identity =
      c::literal(kernel::identity_of(reduction.reducer, total.dtype).bits, total.dtype);
  for (int64_t row = 0; row < split_.unroll; ++row)
    out_->line(fmt::format("{0} sum{1} = ({0})(({2}){3});", vector_type(total.dtype, width), row,
                           vector_type(total.dtype, 1), identity));

  const size_t outside = out_->depth();
  const size_t open = open_axes_.size();
  print_expressions(nest_.loops.size() + 1, nest_.loops.size() + reduction.axes.size());
  const auto* function = std::get_if<Function>(&expression(term).form);
  const bool fuses = reduction.sums_products && function != nullptr && *function == Function::Mul;
  for (int64_t row = 0; row < split_.unroll; ++row) {
    const std::string sum = fmt::format("sum{}", row);
    const std::vector<ExpressionId>& factors = expression(term).operands;
    out_->line(
        fmt::format("{} = {};", sum,
                    fuses ? fmt::format("{}({}, {}, {})", helpers_->multiply_add(total.dtype, width),
                                        operand(factors[0], row, width), operand(factors[1], row, width), sum)
                          : combine(width, sum, operand(term, row, width))));
  }
  out_->close_to(outside);
  open_axes_.resize(open);

  for (int64_t row = 0; row < split_.unroll; ++row) {
    std::string value = fmt::format("sum{}", row);
    for (int64_t half = width / 2; half >= result_width_; half /= 2) {
      const std::string halved = fmt::format("sum{}_{}", row, half);
      out_->line(fmt::format("const {} {} = {};", vector_type(total.dtype, half), halved,
                             combine(half, value + ".lo", value + ".hi")));
      value = halved;
    }
    out_->line(fmt::format("{} total{} = {};", vector_type(total.dtype, result_width_), row, value));
  }
}

/// Combines `count` partial results of the block, which lie `members` apart, into `total0`.
void NestPrinter::print_partials(int64_t count, int64_t members) {
  out_->line(
      fmt::format("{} total0 = {};", vector_type(total_of(nest_).dtype, result_width_), partial("member")));
  out_->line(
      fmt::format("for (int other = 1; other < {}; ++other) total0 = {};", count,
                  combine(result_width_, "total0", partial(fmt::format("member + other * {}", members)))));
}

std::string NestPrinter::partial(std::string_view member) const {
  return fmt::format("((__local {}*)partials)[({}) * {} + block]",
                     vector_type(total_of(nest_).dtype, result_width_), member, split_.blocks);
}

std::string NestPrinter::combine(int64_t width, std::string_view a, std::string_view b) {
  const DType dtype = total_of(nest_).dtype;
  const Function combiner = kernel::combiner_of(nest_.reduction.value().reducer);
  return fmt::format("{}({}, {})", helpers_->function(combiner, std::array{dtype, dtype}, dtype, width), a,
                     b);
}

void NestPrinter::print_expression(ExpressionId id, int64_t row) {
  const kernel::Expression& one = expression(id);
  const int64_t width = width_of(id);
  const auto define = [&](std::string_view value) {
    out_->line(fmt::format("const {} {} = {};", vector_type(one.dtype, width), name(id, row), value));
  };
  const auto define_call = [&](std::string_view function) {
    std::vector<std::string> arguments;
    for (const ExpressionId other : one.operands) arguments.push_back(operand(other, row, width));
    define(fmt::format("{}({})", function, fmt::join(arguments, ", ")));
  };
  const auto print_bind = [&](const kernel::Bind& bind) {
    const std::string given = fmt::format("(long){}", name(one.operands.front(), row));
    const std::string is_inside = fmt::format("{0} >= -{1} && {0} < {1}", given, bind.axis.extent);
    out_->line(fmt::format("if (!({})) atomic_min(fault, first_fault + {});", is_inside, bind.fault - 1));
    out_->line(fmt::format("const index_t {0} = {1} ? {2} + ({2} < 0 ? {3} : 0) : 0;", name(id, row),
                           is_inside, given, bind.axis.extent));
  };
  const auto print_total = [&](kernel::Total) {
    const std::string total = fmt::format("total{}", row);
    const auto& [address, value, binds] = nest_.stores.front();
    define(nest_.reduction.value().resumes ? combine(width, load(address, binds, row, width), total) : total);
  };
  std::visit(Overloaded{
                 [&](kernel::Literal constant) { define(c::literal(constant.bits, one.dtype)); },
                 [&](const kernel::Position& position) {
                   define(vector_of(one.dtype, width, [&](int64_t lane) {
                     return index_text(position.index, one.operands, row, lane);
                   }));
                 },
                 [&](const kernel::OpenSize& open) { define(c::size_expression(open.size, "symbols")); },
                 [&](const kernel::Load& read) { define(load(read.address, one.operands, row, width)); },
                 [&](Function function) {
                   std::vector<DType> types;
                   for (const ExpressionId other : one.operands) types.push_back(expression(other).dtype);
                   define_call(helpers_->function(function, types, one.dtype, width));
                 },
                 [&](kernel::MultiplyAdd product) {
                   define_call(product.of_bytes ? helpers_->dot_bytes(width)
                                                : helpers_->multiply_add(one.dtype, width));
                 },
                 print_bind,
                 print_total,
             },
             one.form);
}

std::string NestPrinter::name(ExpressionId id, int64_t row) const {
  return rows_of(id) > 1 ? fmt::format("{}_{}", c::variable(id), row) : c::variable(id);
}

std::string NestPrinter::operand(ExpressionId id, int64_t row, int64_t width) const {
  return width_of(id) == width
             ? name(id, row)
             : fmt::format("({})({})", vector_type(expression(id).dtype, width), name(id, row));
}

std::string NestPrinter::index_text(Affine index, std::span<const ExpressionId> binds, int64_t row,
                                    int64_t lane) const {
  if (row > 0) index.add(row * index.stride(split_.rows.id));
  if (lane > 0) index.add(lane * index.stride(split_.lanes.id));
  return c::index_text(index, [&](Axis axis) {
    const std::optional<ExpressionId> bind = c::find_bind(axis, binds, nest_.expressions);
    return bind ? name(*bind, row) : c::counter(axis);
  });
}

std::string NestPrinter::load(const kernel::Address& address, std::span<const ExpressionId> binds,
                              int64_t row, int64_t width) const {
  const std::string& pointer = pointers_.at(address.buffer);
  const DType dtype = address.buffer.dtype;
  const auto element = [&](int64_t lane) {
    return fmt::format("{}[{}]", pointer, index_text(address.index, binds, row, lane));
  };
  const std::string value = width == 1 ? element(0)
                            : address.index.stride(split_.lanes.id) == 1
                                ? fmt::format("vload{}(0, &{})", width, element(0))
                                : vector_of(dtype, width, element);
  return dtype == DType::Bool ? fmt::format("min({}, (uchar)1)", value) : value;
}

void NestPrinter::store(const kernel::Store& store, int64_t row) {
  const auto element = [&](int64_t lane) {
    return fmt::format("{}[{}]", pointers_.at(store.address.buffer),
                       index_text(store.address.index, store.binds, row, lane));
  };
  if (result_width_ > 1 && store.address.index.stride(split_.lanes.id) == 1)
    return out_->line(fmt::format("vstore{}({}, 0, &{});", result_width_,
                                  operand(store.value, row, result_width_), element(0)));
  for (int64_t lane = 0; lane < result_width_; ++lane) {
    out_->line(fmt::format("{} = {}{};", element(lane), name(store.value, row),
                           width_of(store.value) > 1 ? fmt::format(".s{:x}", lane) : ""));
  }
}

}  // namespace fg::jit::opencl
