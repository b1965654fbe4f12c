// A filter of 3 taps gives m outputs from m + 2 inputs with m + 2 multiplications: evaluate both as
// polynomials at m + 2 points, multiply, and interpolate. Done along both axes, and summed over channels:
//
//   pad ─▶ spread rows ─▶ spread columns ─▶ (m + 2)² matmuls ─▶ collect columns ─▶ collect rows ─▶ crop
//
// The points are 0, pairs ±p, and infinity. A pair shares the sums of the even and of the odd terms. For
// example, F(2,3) uses the points 0, 1, -1 and infinity. Along one axis, for inputs d0..d3 and taps g0..g2:
//
//   point      spread input   transformed filter     product
//   0          d2 - d0        -g0                    m0
//   1          d2 + d1        (g0 + g1 + g2) / 2     m1
//   -1         d2 - d1        (g0 - g1 + g2) / 2     m2
//   infinity   d3 - d1        g2                     m3
//
// Collecting gives the two outputs m0 + (m1 + m2) and m3 + (m1 - m2), from four multiplications and not six.
//
// The transforms mix the pixels of a whole tile, so one that dwarfs the others would spoil outputs that do
// not depend on it. Each layer is therefore `select(guard(x), winograd(x), conv(x))`, and its kernel computes
// only the arm that the guard chooses.
#include "passes/layout/winograd.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <unordered_map>
#include <utility>

#include "graph/builder.h"
#include "graph/limits.h"
#include "graph/outline.h"
#include "graph/remove_dead.h"
#include "passes/discontinuities.h"
#include "passes/fusion/group_branches.h"
#include "passes/layout/magnitude_guard.h"
#include "passes/layout/pack_weights.h"
#include "passes/masks.h"
#include "planner/lower/branches.h"
#include "planner/planner.h"
#include "reference/reference.h"
#include "support/parallel.h"

namespace fg::passes {
namespace {

/// With fewer channels the transforms cost more than the multiplications that they save.
constexpr int64_t kLeastChannels = 16;
/// The guard adds about this much to a layer's time.
constexpr double kCostOfGuard = 1.03;

/// A form of Winograd's algorithm, given by the positive point p of each pair ±p.
using Pairs = std::vector<double>;
using Values = std::vector<ValueId>;

/// F(2,3), and F(4,3) with points whose product is near 1, which loses fewer bits than 1 and 2 do.
const std::vector<Pairs> kForms = {{1}, {0.625, 1.5}};

int64_t outputs_of(const Pairs& pairs) { return 2 * std::ssize(pairs); }

/// The coefficients of the polynomial `Π (y - p²)`, lowest power first. The product is over all pairs except
/// `left_out`.
std::vector<double> polynomial(const Pairs& pairs, double left_out = 0) {
  std::vector<double> product{1};
  for (const double point : pairs) {
    if (point == left_out) continue;
    product.insert(product.begin(), 0);
    for (size_t power = 0; power + 1 < product.size(); ++power)
      product[power] -= point * point * product[power + 1];
  }
  return product;
}

/// The matrix that transforms a filter. It has a row for each point, and a column for each of the 3 taps.
std::vector<double> filter_matrix(const Pairs& pairs) {
  std::vector<double> rows{1 / polynomial(pairs).front(), 0, 0};
  for (const double point : pairs) {
    double scale = 2 * point * point;
    for (const double other : pairs) scale *= other == point ? 1 : point * point - other * other;
    for (const double x : {point, -point}) rows.insert(rows.end(), {1 / scale, x / scale, x * x / scale});
  }
  rows.insert(rows.end(), {0, 0, 1});
  return rows;
}

/// A filter of shape `[3, 3, C, M]` becomes a `[C, M]` matrix for each combination of a column point and a
/// row point.
TensorType transformed_type(const Shape& filter, const Pairs& pairs) {
  const int64_t points = outputs_of(pairs) + 2;
  return {DType::F32, {points * points, filter[2], filter[3]}};
}

Tensor transformed(const Tensor& filter, const Pairs& pairs) {
  const TensorType type = transformed_type(filter.type().shape, pairs);
  const int64_t points = outputs_of(pairs) + 2;
  const std::vector<double> matrix = filter_matrix(pairs);
  std::vector<double> both;
  for (int64_t point = 0; point < points * points; ++point) {
    for (int64_t tap = 0; tap < 9; ++tap)
      both.push_back(matrix[point % points * 3 + tap / 3] * matrix[point / points * 3 + tap % 3]);
  }
  Graph graph;
  Builder builder(graph);
  const ValueId transform = builder.constant(Tensor::from_doubles({DType::F32, {points * points, 9}}, both));
  builder.output(
      "", builder.add(Matmul{},
                      {transform, builder.constant(filter.reshaped({9, type.shape[1] * type.shape[2]}))}));
  return reference::run(graph, {}).front().reshaped(type.shape);
}

class Transforms {
 public:
  Transforms(Builder& builder, const Pairs& pairs)
      : builder_(builder), pairs_(pairs), outputs_(outputs_of(pairs)), points_(outputs_ + 2) {}

  /// The input transform. It cuts `axis` into overlapping tiles and evaluates each tile at the points, which
  /// form a new first axis.
  ValueId spread(ValueId image, int64_t axis) {
    const int64_t tiles = (builder_.shape(image)[axis] - 2) / outputs_;
    Values pixels;
    for (int64_t start = 0; start < points_; ++start)
      pixels.push_back(builder_.slice(image, axis, start, tiles, outputs_));
    Values values{every_other(pixels, 0, polynomial(pairs_))};
    for (const double point : pairs_) {
      const ValueId even = every_other(pixels, 2, polynomial(pairs_, point));
      const ValueId odd = scaled(every_other(pixels, 1, polynomial(pairs_, point)), point);
      values.insert(values.end(),
                    {builder_.apply(Function::Add, {even, odd}), builder_.apply(Function::Sub, {even, odd})});
    }
    values.push_back(every_other(pixels, 1, polynomial(pairs_)));
    return stack(values, 0);
  }

  /// The output transform. It interpolates over the first axis, which holds the points, and inserts the
  /// tile's outputs as a new axis at `axis`.
  ValueId collect(ValueId products, int64_t axis) {
    const Shape whole = builder_.shape(products);
    const auto at = [&](int64_t point) {
      View view = dense_view({whole.begin() + 1, whole.end()});
      view.offset = point * element_count(view.shape);
      return builder_.raster(view_raster(view), {products}, view.shape);
    };
    std::array<Values, 2> by_parity;
    for (int64_t point = 1; point + 1 < points_; point += 2) {
      const Values pair{at(point), at(point + 1)};
      by_parity[0].push_back(builder_.apply(Function::Add, pair));
      by_parity[1].push_back(builder_.apply(Function::Sub, pair));
    }
    Values outputs;
    for (int64_t power = 0; power < outputs_; ++power) {
      std::optional<ValueId> sum;
      if (power == 0 || power + 1 == outputs_) sum = at(power == 0 ? 0 : points_ - 1);
      for (size_t pair = 0; pair < pairs_.size(); ++pair)
        add_term(sum, by_parity[power % 2][pair], std::pow(pairs_[pair], power));
      outputs.push_back(*sum);
    }
    return stack(outputs, axis);
  }

 private:
  ValueId scaled(ValueId value, double factor) {
    return factor == 1 ? value : builder_.apply(Function::Mul, {value, builder_.scalar(DType::F32, factor)});
  }

  void add_term(std::optional<ValueId>& sum, ValueId value, double factor) {
    sum = !sum ? scaled(value, factor)
               : builder_.apply(factor < 0 ? Function::Sub : Function::Add,
                                {*sum, scaled(value, std::abs(factor))});
  }

  ValueId every_other(const Values& values, size_t first, const std::vector<double>& factors) {
    std::optional<ValueId> sum;
    for (size_t term = factors.size(); term-- > 0;) add_term(sum, values[first + 2 * term], factors[term]);
    return *sum;
  }

  ValueId stack(const Values& values, int64_t axis) {
    Shape shape = builder_.shape(values.front());
    shape.insert(shape.begin() + axis, 1);
    const Raster raster = concat_raster(std::vector(values.size(), shape), axis);
    return builder_.raster(raster, values, raster.frame);
  }

  Builder& builder_;
  const Pairs& pairs_;
  int64_t outputs_;
  int64_t points_;
};

/// Appends the convolution as one plugin, which takes the transformed `filter` and writes `output`.
void append_winograd(Builder& builder, const Command& conv, ValueId filter, const Pairs& pairs,
                     ValueId output, const kernel::Target& target) {
  Transforms transforms(builder, pairs);
  builder.set_sources(conv.sources);

  const Shape matrices = builder.shape(filter);
  const Panels panels = pack(builder, filter, dense_view(matrices), target);

  const size_t first = builder.graph().commands.size();
  const Window& window = conv.as<Conv>()->window;
  const Shape result = builder.shape(conv.output());
  const int64_t side = outputs_of(pairs);
  const Shape whole{result[0], round_up(result[1], side), round_up(result[2], side), result[3]};
  const Shape before{0, window.pad_before[0], window.pad_before[1], 0};
  const Shape after{0, window.pad_after[0] + whole[1] - result[1], window.pad_after[1] + whole[2] - result[2],
                    0};
  const ValueId image = builder.pad(conv.inputs[0], before, after, builder.scalar(DType::F32, 0));
  const ValueId values = transforms.spread(transforms.spread(image, 1), 3);
  const ValueId weights =
      builder.reshape(unpack(builder, panels, false), {side + 2, side + 2, 1, 1, matrices[1], matrices[2]});
  const ValueId products = builder.add(Matmul{.may_pair = conv.as<Conv>()->may_pair}, {values, weights});
  const ValueId outputs = transforms.collect(transforms.collect(products, 4), 2);
  builder.raster(view_raster({result, dense_strides(whole)}), {outputs}, result);
  enclose(builder.graph(), first, output);
}

void append_guarded(Builder& builder, Command conv, ValueId filter, const Pairs& pairs, const LiveSizes& live,
                    const ChannelWeights& weights, const kernel::Target& target) {
  Graph& graph = builder.graph();
  const ValueId output = conv.output();
  const ValueId fast = graph.add({graph.type(output)});
  append_winograd(builder, conv, filter, pairs, fast, target);
  const ValueId is_safe = append_guard(builder, conv.inputs[0], live, weights);
  conv.outputs = {graph.add({graph.type(output)})};
  graph.commands.push_back(conv);
  graph.commands.push_back(
      {Elementwise{Function::Select}, {is_safe, fast, conv.output()}, {output}, std::move(conv.sources)});
}

/// For each value, whether it is computed only for the false arm of a select whose condition is a single
/// boolean. An earlier run of this pass leaves its direct convolutions there, and they must stay direct.
std::vector<bool> find_fallbacks(const Graph& graph) {
  const Uses uses(graph);
  std::vector<bool> is_fallback(graph.values.size());
  for (size_t select = 0; select < graph.commands.size(); ++select) {
    if (!planner::is_uniform_select(graph, graph.commands[select])) continue;
    for (const size_t index : commands_of_arm(graph, uses, select, 2))
      is_fallback[index_of(graph.commands[index].output())] = true;
  }
  return is_fallback;
}

/// For each convolution's result, the live sizes of its image. Nothing is given for an image that may hold
/// garbage, which would fail the guard: that is one which has padding but no masks.
std::unordered_map<ValueId, LiveSizes> find_live_sizes(const Graph& graph,
                                                       const planner::GraphDemands& demands) {
  const Uses uses(graph);
  const auto producer = [&](ValueId value) {
    return uses.producer(value) ? &graph.commands[*uses.producer(value)] : nullptr;
  };
  std::unordered_map<ValueId, LiveSizes> all;
  for (const Command& command : graph.commands) {
    if (command.as<Conv>() == nullptr) continue;
    ValueId image = command.inputs[0];
    const std::vector<Command> masks = peel_masks(graph, image, producer);
    LiveSizes live;
    size_t known = 0;
    for (const Command& mask : masks) {
      const Value& size = graph[mask.inputs[0]];
      const auto axis = static_cast<size_t>(std::ranges::find(size.type.shape, size.type.elements()) -
                                            size.type.shape.begin());
      if (size.type.rank() != 4 || axis >= live.size()) continue;
      if (size.type.elements() > 1) live[axis] = size.size;
      ++known;
    }
    if (known == masks.size() && fill_with_zero(graph, masks) &&
        (known > 0 || demands[command.output()].empty()))
      all[command.output()] = live;
  }
  return all;
}

bool suits_winograd(const Graph& graph, const Command& command) {
  const auto* conv = command.as<Conv>();
  if (conv == nullptr || conv->groups != 1 || conv->window.size != Shape{3, 3}) return false;
  if (conv->window.strides != Shape{1, 1} || conv->window.dilations != Shape{1, 1}) return false;
  const Value& weights = graph[command.inputs[1]];
  if (!weights.constant || weights.type.dtype != DType::F32 || graph.type(command.output()).elements() == 0)
    return false;
  if (std::min(weights.type.shape[2], weights.type.shape[3]) < kLeastChannels) return false;
  // The input transform makes up to 36 values for each pixel, and they must not exceed the size limit of a
  // tensor.
  const int64_t pixels = graph.type(command.output()).elements() / weights.type.shape[3];
  if (pixels > kMaxElements / 36 / std::max(weights.type.shape[2], weights.type.shape[3])) return false;
  // The guard needs every window to hold at least 2×2 pixels of the image.
  const Shape& image = graph.shape(command.inputs[0]);
  return std::min(image[1], image[2]) >= 2 &&
         std::max(std::ranges::max(conv->window.pad_before), std::ranges::max(conv->window.pad_after)) <= 1;
}

double estimated_cycles(const Graph& body, const planner::Needs& needs, const kernel::Target& target) {
  const planner::Decision decision = planner::plan(body, target, {}, needs);
  const auto* plan = std::get_if<planner::Plan>(&decision);
  return plan != nullptr ? plan->cycles : std::numeric_limits<double>::infinity();
}

/// Returns the form that the planner expects to be fastest, or null if that is the direct convolution.
const Pairs* fastest_form(Builder& builder, const Command& conv, const planner::Needs& needs,
                          const kernel::Target& target, int threads) {
  // Each candidate is appended to the graph, and removed again once its body has been saved.
  std::vector<Command>& commands = builder.graph().commands;
  const size_t first = commands.size();
  std::vector<std::shared_ptr<const Graph>> bodies;
  const auto take_back = [&] {
    bodies.push_back(commands.back().as<Plugin>()->body);
    commands.resize(first);
  };
  append_packed(builder, conv, target);
  take_back();
  for (const Pairs& pairs : kForms) {
    // The planner needs only the type of the weights.
    const ValueId filter = builder.graph().add({transformed_type(builder.shape(conv.inputs[1]), pairs)});
    append_winograd(builder, conv, filter, pairs, conv.output(), target);
    take_back();
  }
  std::vector<double> cycles(bodies.size());
  parallel_for(threads, bodies.size(), [&](size_t index) {
    cycles[index] = (index == 0 ? 1 : kCostOfGuard) * estimated_cycles(*bodies[index], needs, target);
  });
  const size_t best = std::ranges::min_element(cycles) - cycles.begin();
  return best == 0 ? nullptr : &kForms[best - 1];
}

/// A constant whose contents are still to be computed, by transforming `weights`.
struct PendingFilter {
  ValueId value{};
  Tensor weights;
  const Pairs* form = nullptr;
};

}  // namespace

Graph use_winograd(Graph graph, const kernel::Target& target, int threads) {
  if (!target.has_gemm) return graph;
  // A direct sum of small whole numbers is exact, and quantized models count on it when they round.
  const std::vector<bool> must_be_exact = feeds_discontinuity(graph);
  const std::vector<bool> is_fallback = find_fallbacks(graph);
  const planner::GraphDemands demands(graph, target);
  const std::unordered_map<ValueId, LiveSizes> live_sizes = find_live_sizes(graph, demands);
  Builder builder(graph);
  std::unordered_map<std::string, const Pairs*> forms;
  std::vector<PendingFilter> filters;
  for (Command& command : std::exchange(graph.commands, {})) {
    const size_t index = graph.commands.size();
    graph.commands.push_back(command);
    const size_t result = index_of(command.output());
    if (must_be_exact[result] || is_fallback[result] || !suits_winograd(graph, command) ||
        !live_sizes.contains(command.output()))
      continue;
    const auto [form, is_new] =
        forms.try_emplace(signature(*outline(graph, {&index, 1}, command.outputs).as<Plugin>()->body));
    if (is_new)
      form->second = fastest_form(builder, command, demands.needs_of(command.outputs), target, threads);
    if (form->second == nullptr) continue;
    const Tensor weights = *graph[command.inputs[1]].constant;
    const std::optional<ChannelWeights> guard = weigh_channels(weights);
    if (!guard) continue;
    graph.commands.pop_back();
    const ValueId filter = graph.add({transformed_type(weights.type().shape, *form->second)});
    filters.push_back({filter, weights, form->second});
    append_guarded(builder, command, filter, *form->second, live_sizes.at(command.output()), *guard, target);
  }
  parallel_for(threads, filters.size(), [&](size_t index) {
    const PendingFilter& filter = filters[index];
    graph.values[index_of(filter.value)].constant = transformed(filter.weights, *filter.form);
  });
  return remove_dead(std::move(graph));
}

}  // namespace fg::passes
