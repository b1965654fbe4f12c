#pragma once

#include <map>

#include "jit/c/writer.h"
#include "jit/opencl/vectors.h"
#include "kernel/work_split.h"

namespace fg::jit::opencl {

/// Prints one work-item's share of a nest, as one or more rounds with a barrier after each. The code around
/// it defines `item`, the counters of the tile, the type `index_t`, and the pointers `arg0`, `arg1`..,
/// `shared`, `scratch`, `partials`, `symbols` and `fault`.
class NestPrinter {
 public:
  /// `scratch_space` is "__local" or "__global".
  NestPrinter(const kernel::Nest& nest, const kernel::WorkGroups& groups, std::string_view scratch_space,
              c::Writer& out, VectorHelpers& helpers);

  size_t rounds() const { return teams_.size() + 1; }
  /// The local memory that it needs at `partials`.
  int64_t partial_bytes() const;
  void print_round(size_t round);

 private:
  using ExpressionId = kernel::ExpressionId;

  void open_block(size_t round);
  void open_loop(Axis axis, bool is_shared = false);
  void print_expressions(size_t first_depth, size_t last_depth,
                         const std::function<void()>& print_total = {});
  void print_expression(ExpressionId id, int64_t row);
  void print_terms();
  void print_partials(int64_t count, int64_t members);
  void print_result(const std::function<void()>& print_total);

  const kernel::Expression& expression(ExpressionId id) const { return nest_.expressions[index_of(id)]; }
  int64_t width_of(ExpressionId id) const { return is_vector_[index_of(id)] ? split_.width : 1; }
  int64_t rows_of(ExpressionId id) const { return is_per_row_[index_of(id)] ? split_.unroll : 1; }
  std::string name(ExpressionId id, int64_t row) const;
  /// The value, broadcast if it is not that wide.
  std::string operand(ExpressionId id, int64_t row, int64_t width) const;
  std::string index_text(Affine index, std::span<const ExpressionId> binds, int64_t row,
                         int64_t lane = 0) const;
  std::string conditions(std::optional<Axis> axis) const;
  std::string load(const kernel::Address& address, std::span<const ExpressionId> binds, int64_t row,
                   int64_t width) const;
  void store(const kernel::Store& store, int64_t row);
  std::string combine(int64_t width, std::string_view a, std::string_view b);
  std::string partial(std::string_view member) const;

  kernel::WorkSplit split_;
  /// Its loops are the parallel ones, and then the ordered ones.
  kernel::Nest nest_;
  int64_t items_;
  std::string_view scratch_space_;
  c::Writer* out_;
  VectorHelpers* helpers_;
  std::vector<bool> is_vector_;
  std::vector<bool> is_per_row_;
  std::vector<size_t> depths_;
  /// The lanes of a block's results.
  int64_t result_width_;
  /// How many partial results each block has after each round but the last.
  std::vector<int64_t> teams_;
  /// The axes whose counters have been defined.
  std::vector<Axis> open_axes_;
  std::map<kernel::Buffer, std::string> pointers_;
};

/// Each limit as a condition after " && ".
std::string limits_text(std::span<const kernel::Limit> limits);

}  // namespace fg::jit::opencl
