#include "planner/ordered/ordered.h"

#include <algorithm>
#include <utility>

#include "graph/names.h"
#include "planner/ordered/merge_sort.h"
#include "planner/ordered/nest_builder.h"
#include "planner/schedule/arrange.h"
#include "planner/schedule/cost.h"

namespace fg::planner {
namespace {

constexpr int32_t kIndexFault = 1;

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

/// Builds the one region of the kernel for a body of one command, whose result is not empty.
class OrderedPlanner {
 public:
  OrderedPlanner(const Graph& body, const Target& target)
      : body_(body),
        command_(body.commands.front()),
        target_(target),
        type_(body.type(command_.output())),
        output_{ArgumentId{std::ssize(body.inputs)}, type_.dtype} {}

  Tile plan(bool is_in_place) {
    if (const auto* scatter = command_.as<Scatter>()) plan(*scatter, is_in_place);
    if (const auto* scan = command_.as<Scan>()) plan(*scan);
    if (const auto* sort = command_.as<Sort>()) plan(*sort);
    return std::move(tile_);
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
  void add_arranged(Nest nest) { arrange(tile_.region.stages.emplace_back(std::move(nest)), target_); }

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
    const std::span<const int64_t> sizes = type_.shape;
    const Shape shape{element_count(sizes.first(scan.axis)), sizes[scan.axis],
                      element_count(sizes.subspan(scan.axis + 1))};
    const std::vector<Axis> axes = axes_of(shape, 1);
    const Axis lanes = axes[2];
    tile_.region.axes = moving(axes, 0, 1);
    const DType wide = is_float(type_.dtype) ? DType::F64 : type_.dtype;
    const Buffer totals = take_scratch(tile_.scratch_bytes, wide, lanes.extent);
    NestBuilder start({lanes});
    start.store(totals, Affine(lanes), start.literal(identity_of(scan.reducer, wide), wide));
    tile_.region.stages.emplace_back(start.finish());

    NestBuilder nest({axes[1], lanes});
    const ExpressionId term = nest.cast(nest.load(operand(0), flat_index(axes)), wide);
    const ExpressionId total =
        nest.apply(combiner_of(scan.reducer), {nest.load(totals, Affine(lanes)), term});
    nest.store(totals, Affine(lanes), total);
    nest.store(output_, flat_index(axes), nest.cast(total, type_.dtype));
    tile_.region.stages.emplace_back(nest.finish());
  }

  void plan(const Sort& sort) {
    std::vector<Axis> axes = axes_of(type_.shape, type_.rank());
    axes[sort.axis].extent = 1;
    tile_.region.axes = moving(axes, 0, type_.rank());
    const auto line = [&](const Shape& shape) {
      return Line{element_at(axes, shape), dense_strides(shape)[sort.axis]};
    };
    tile_.region.stages = merge_sort(sort, shape(0)[sort.axis], operand(0), line(shape(0)), output_,
                                     line(type_.shape), tile_.scratch_bytes);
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

  Tile tile = OrderedPlanner(body, target).plan(is_in_place);
  const TileClass tiles{&tile, static_cast<double>(tile.region.tiles())};
  plan.cycles = phase_cycles({&tiles, 1}, {}, target);
  plan.kernel.scratch_bytes = tile.scratch_bytes;
  plan.kernel.phases.push_back({{std::move(tile.region)}});
  return plan;
}

}  // namespace fg::planner
