#include "planner/ordered/ordered.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "graph/names.h"
#include "planner/ordered/bitonic_sort.h"
#include "planner/ordered/nest_builder.h"
#include "planner/schedule/arrange.h"
#include "planner/schedule/cost.h"

namespace fg::planner {
namespace {

constexpr int32_t kIndexFault = 1;
/// A scan keeps its totals in registers for several steps. It takes fewer if each step is a row of its own.
constexpr int64_t kScanSteps = 32;
constexpr int64_t kScanRows = 8;
/// A tile sorts several lines at once, to fill the lanes: at most this many, with at most this many elements.
constexpr int64_t kMostSortedLines = 64;
constexpr int64_t kMostSortedElements = 4096;

bool is_ordered(const Command& command) {
  return command.as<Scatter>() != nullptr || command.as<Scan>() != nullptr || command.as<Sort>() != nullptr;
}

/// Returns an axis for each dimension of `shape`. The first `tiled` are tile axes, and the rest are loops.
std::vector<Axis> axes_of(const Shape& shape, int64_t tiled) {
  std::vector<Axis> axes;
  for (int64_t position = 0; position < std::ssize(shape); ++position)
    axes.push_back({position < tiled ? tile_id(position) : loop_id(position), shape[position]});
  return axes;
}

/// Returns the axes in `[first, end)` whose extent is not 1.
std::vector<Axis> moving(const std::vector<Axis>& axes, int64_t first, int64_t end) {
  std::vector<Axis> result(axes.begin() + first, axes.begin() + end);
  std::erase_if(result, [](Axis axis) { return axis.extent == 1; });
  return result;
}

/// Returns the index of the point `axes` in a dense array. Dimensions of size 1 are broadcast.
Affine element_at(const std::vector<Axis>& axes, const Shape& shape) {
  const Strides strides = dense_strides(shape);
  Affine index;
  for (size_t position = 0; position < shape.size(); ++position) {
    if (shape[position] > 1) index.add(axes[position], strides[position]);
  }
  return index;
}

/// Returns `[outer, length, inner]`.
Shape around_axis(std::span<const int64_t> shape, int64_t axis) {
  return {element_count(shape.first(axis)), shape[axis], element_count(shape.subspan(axis + 1))};
}

/// Builds the regions of the kernel for a body of one command, whose result is not empty.
class OrderedPlanner {
 public:
  OrderedPlanner(const Graph& body, const Target& target)
      : body_(body),
        command_(body.commands.front()),
        target_(target),
        type_(body.type(command_.output())),
        output_{ArgumentId{std::ssize(body.inputs)}, type_.dtype} {}

  std::vector<Tile> plan(bool is_in_place) {
    if (const auto* scatter = command_.as<Scatter>()) plan(*scatter, is_in_place);
    if (const auto* scan = command_.as<Scan>()) plan(*scan);
    if (const auto* sort = command_.as<Sort>()) return plan(*sort);
    return {std::move(tile_)};
  }

 private:
  const Shape& shape(size_t position) const { return body_.shape(command_.inputs[position]); }

  Operand operand(size_t position) const {
    const ValueId id = command_.inputs[position];
    const int64_t argument = std::ranges::find(body_.inputs, id, &Port::value) - body_.inputs.begin();
    Operand result{{ArgumentId{argument}, body_.type(id).dtype}};
    if (const std::optional<Tensor>& constant = body_[id].constant) result.literal = literal_of(*constant);
    result.size = body_[id].size;
    return result;
  }

  /// Adds a nest whose iterations are all independent, so that its loops may be reordered.
  void add_arranged(Nest nest) {
    std::erase_if(nest.loops, [](Axis axis) { return axis.extent == 1; });
    arrange(tile_.region.stages.emplace_back(std::move(nest)), target_);
  }

  /// A tile copies its part of the data, and then applies the updates to it. In place, the updates alone are
  /// too little work to share among threads.
  void plan(const Scatter& scatter, bool is_in_place) {
    const int64_t tiled = is_in_place ? 0 : scatter.axis;
    std::vector<Axis> axes = axes_of(type_.shape, tiled);
    tile_.region.axes = moving(axes, 0, tiled);
    if (!is_in_place) {
      NestBuilder copy(moving(axes, tiled, type_.rank()));
      const Affine element = element_at(axes, type_.shape);
      copy.store(output_, element, copy.load(operand(0), element));
      add_arranged(copy.finish());
    }
    if (element_count(shape(2)) == 0) return;

    axes = axes_of(shape(2), tiled);
    const Affine index = element_at(axes, shape(1));
    std::vector<Axis> loops = moving(axes, tiled, type_.rank());
    // Updates along the last loop may hit the same element if their indices differ. An innermost loop of one
    // step then leaves the nest a single lane, so that each update sees the stores before it.
    if (!loops.empty() && index.stride(loops.back().id) != 0) loops.push_back({loop_id(axes.size()), 1});
    NestBuilder nest(loops);
    ExpressionId update = nest.load(operand(2), element_at(axes, shape(2)));
    axes[scatter.axis] = nest.bind(nest.load(operand(1), index), type_.shape[scatter.axis], kIndexFault);
    const Affine element = element_at(axes, type_.shape);
    if (scatter.reducer)
      update = nest.apply(combiner_of(*scatter.reducer), {nest.load(output_, element), update});
    nest.store(output_, element, update);
    tile_.region.stages.emplace_back(nest.finish());
  }

  /// Floats are totalled in f64, since the error of a running sum grows with the length of its line.
  void plan(const Scan& scan) {
    const Shape shape = around_axis(type_.shape, scan.axis);
    const std::vector<Axis> axes = axes_of(shape, 1);
    const Axis lanes = axes[2];
    tile_.region.axes = moving(axes, 0, 1);
    const DType wide = is_float(type_.dtype) ? DType::F64 : type_.dtype;
    const Buffer totals = take_scratch(tile_.scratch_bytes, wide, lanes.extent);
    NestBuilder clear({lanes});
    clear.store(totals, Affine(lanes), clear.literal(identity_of(scan.reducer, wide), wide));
    tile_.region.stages.emplace_back(clear.finish());

    const int64_t stride = scan.reversed ? -shape[2] : shape[2];
    const Affine start =
        Affine(axes[0], shape[1] * shape[2]).add(lanes, 1).add(scan.reversed ? (shape[1] - 1) * shape[2] : 0);
    const auto add_steps = [&](int64_t first, int64_t rounds, int64_t steps) {
      if (rounds * steps == 0) return;
      const Axis round{axes[1].id, rounds};
      NestBuilder nest({round, lanes});
      ExpressionId total = nest.load(totals, Affine(lanes));
      for (int64_t step = first; step < first + steps; ++step) {
        const Affine element = Affine(start).add(round, steps * stride).add(step * stride);
        const ExpressionId term = nest.cast(nest.load(operand(0), element), wide);
        const ExpressionId before =
            std::exchange(total, nest.apply(combiner_of(scan.reducer), {total, term}));
        nest.store(output_, element, nest.cast(scan.exclusive ? before : total, type_.dtype));
      }
      nest.store(totals, Affine(lanes), total);
      tile_.region.stages.emplace_back(nest.finish());
    };
    const int64_t steps = lanes.extent > 1 ? kScanRows : kScanSteps;
    add_steps(0, shape[1] / steps, steps);
    add_steps(shape[1] / steps * steps, 1, shape[1] % steps);
  }

  /// A tile takes neighbouring lines, along the inner axis if there is one. Those that are left over are a
  /// second region.
  std::vector<Tile> plan(const Sort& sort) {
    const Shape sizes = around_axis(shape(0), sort.axis);
    const int64_t inner = sizes[2];
    const int64_t lines = inner > 1 ? inner : sizes[0];
    const int64_t most = std::clamp<int64_t>(
        static_cast<int64_t>(std::bit_floor<uint64_t>(kMostSortedElements / sizes[1])), 1, kMostSortedLines);
    std::vector<Tile> tiles;
    for (const bool is_rest : {false, true}) {
      const int64_t count = is_rest ? lines % most : most;
      const std::vector<Axis> axes = axes_of({inner > 1 ? sizes[0] : 1, is_rest ? 1 : lines / most}, 2);
      if (count * axes[1].extent == 0) continue;
      const auto lines_of = [&](int64_t length) {
        const int64_t pitch = inner > 1 ? 1 : length;
        return Lines{Affine(axes[0], length * inner)
                         .add(axes[1], most * pitch)
                         .add(is_rest ? (lines - count) * pitch : 0),
                     pitch, inner};
      };
      tile_ = {.region = {.axes = moving(axes, 0, 2)}};
      std::vector<Nest> nests = bitonic_sort(sort, count, sizes[1], operand(0), lines_of(sizes[1]), output_,
                                             lines_of(sort.count), tile_.scratch_bytes);
      // The nests in between keep their contiguous lanes, however few. There are so many that shuffles would
      // take long to compile.
      add_arranged(std::move(nests.front()));
      std::move(nests.begin() + 1, nests.end() - 1, std::back_inserter(tile_.region.stages));
      add_arranged(std::move(nests.back()));
      tiles.push_back(tile_);
    }
    return tiles;
  }

  const Graph& body_;
  const Command& command_;
  const Target& target_;
  const TensorType& type_;
  Buffer output_;
  Tile tile_;
};

}  // namespace

bool has_ordered_command(const Graph& body) { return std::ranges::any_of(body.commands, is_ordered); }

Decision plan_ordered(const Graph& body, const Target& target, std::span<const View> layouts,
                      bool is_in_place) {
  const Command& command = *std::ranges::find_if(body.commands, is_ordered);
  const std::string name = op_name(command.op);
  if (body.commands.size() > 1 || body.outputs.size() > 1 || body.outputs.front().value != command.output() ||
      !std::ranges::all_of(layouts, is_dense)) {
    return Refusal{Reason::RunsInOrder, "A " + name + " takes its steps in order, in a kernel of its own."};
  }
  Plan plan{.kernel = {.kind = name.substr(0, name.find('_'))}};
  for (const Port& input : body.inputs)
    plan.kernel.arguments.push_back({body.type(input.value).dtype, body.type(input.value).elements()});
  const TensorType& result = body.type(command.output());
  plan.kernel.arguments.push_back({result.dtype, result.elements(), true});
  if (command.as<Scatter>() != nullptr) plan.kernel.faults = {0};
  if (result.elements() == 0) return plan;

  Phase& phase = plan.kernel.phases.emplace_back();
  for (Tile& tile : OrderedPlanner(body, target).plan(is_in_place)) {
    const TileClass tiles{&tile, static_cast<double>(tile.region.tiles())};
    plan.cycles += phase_cycles({&tiles, 1}, {}, target);
    plan.kernel.scratch_bytes = std::max(plan.kernel.scratch_bytes, tile.scratch_bytes);
    phase.regions.push_back(std::move(tile.region));
  }
  return plan;
}

}  // namespace fg::planner
