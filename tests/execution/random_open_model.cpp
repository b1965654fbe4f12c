// Each step takes an image `[N, H, W, C]` and gives another, with values near 1 and no jumps, so that
// rounding cannot grow. The steps mix elements along the open axes in all the ways that models do.
#include "random_open_model.h"

#include <cmath>
#include <random>

#include "graph/random.h"
#include "import/control_flow.h"
#include "import/open/axes.h"
#include "import/ports.h"

namespace fg::test {
namespace {

using namespace importer;  // NOLINT(google-build-using-namespace)

class Model {
 public:
  Model(SizeEvaluator& sizes, uint64_t seed) : sizes_(sizes), tracer_(sizes.tracer()), random_(seed) {}

  int64_t below(int64_t end) { return static_cast<int64_t>(random_() % end); }
  int64_t one_of(std::initializer_list<int64_t> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  Term step(Term x) {
    const int64_t axis = below(3);
    switch (below(20)) {
      case 0: return tanh(x * weights({x.size(3)}, 1) + 0.25);
      case 1:
      case 2: return convolution(x, one_of({1, 3, 3, 5}), one_of({1, 1, 2}), false);
      case 3: return convolution(x, one_of({3, 5}), one_of({1, 2}), true);
      case 4: return pool(x, {below(2) == 0 ? Reducer::Max : Reducer::Sum, window(3, one_of({1, 2}))}) * 0.5;
      case 5: return x + tanh(convolution(convolution(x, 1, 1, false), 3, 1, false, x.size(3)));
      case 6: return x - reduce(below(2) == 0 ? Reducer::Max : Reducer::Min, x, {axis});
      case 7: return x * sigmoid(mean(x, below(2) == 0 ? Axes{1, 2} : Axes{0, 1, 2, 3}));
      case 8: return softmax(x, below(4));
      case 9: return attention(x);
      case 10: return transpose(x, below(2) == 0 ? Axes{0, 2, 1, 3} : Axes{1, 0, 2, 3});
      case 11: return rearrangement(x, axis);
      case 12: return concat({x, sigmoid(x)}, below(4));
      case 13: return across_merged_axes(x);
      case 14: return tanh(scan(x, {Reducer::Sum, axis}) * 0.125);
      case 15: return either(x);
      case 16: return repeated(x);
      case 17: return recurrence(x, axis);
      case 18: return prefix(x, axis);
      default: return x + tanh(cast(along(iota(tracer_, x.length(axis)), axis, 4), DType::F32) * 0.0625);
    }
  }

 private:
  Term weights(const Shape& shape, int64_t terms) {
    const double reach = 1.5 / std::sqrt(static_cast<double>(terms));
    return constant(tracer_, random_tensor({DType::F32, shape}, random_(), -reach, reach));
  }

  static Window window(int64_t side, int64_t stride) {
    return {{side, side}, {stride, stride}, {1, 1}, {side / 2, side / 2}, {side / 2, side / 2}};
  }

  Term convolution(Term x, int64_t side, int64_t stride, bool is_depthwise, int64_t outputs = 0) {
    if (outputs == 0) outputs = is_depthwise ? x.size(3) : one_of({1, 5, 16, 32, 70});
    const int64_t inputs = is_depthwise ? 1 : x.size(3);
    return conv(x, weights({side, side, inputs, outputs}, side * side * inputs),
                {window(side, stride), is_depthwise ? outputs : 1});
  }

  Term mean(Term x, const Axes& axes) {
    Size count = 1;
    for (const int64_t axis : axes) count = count * x.length(axis);
    return sum(x, axes) / cast(number(tracer_, count), DType::F32);
  }

  static Term softmax(Term x, int64_t axis) {
    const Term powers = exp(x - reduce(Reducer::Max, x, {axis}));
    return powers / sum(powers, {axis});
  }

  Term attention(Term x) {
    const int64_t width = one_of({4, 16, 24});
    const auto project = [&] { return matmul(x, weights({x.size(3), width}, x.size(3))); };
    const Term queries = project();
    const Term keys = project();
    return matmul(softmax(matmul(queries, keys, {.transpose_b = true}) * 0.25, 3), project());
  }

  Term rearrangement(Term x, int64_t axis) {
    const Size length = x.length(axis);
    switch (below(6)) {
      case 0: return flip(x, {axis});
      case 1: return pad(x, axis, below(3), below(3), 0.5);
      case 2: return slice(x, axis, 0, divide_up(length, 2), 2);
      case 3: return repeat_each(x, axis, 2);
      case 4: return x - slice(x, axis, length - 1, 1) * 0.5;
      default: return slice(pad(x, axis, 1, 1, -1), axis, below(3), length) + x;
    }
  }

  /// Whether the first element of the input is above 0. No rounding lies between the input and this jump.
  Term coin() const {
    Term first{&tracer_, tracer_.graph().inputs.front().value};
    for (int64_t axis = 0; axis < first.rank(); ++axis) first = slice(first, axis, 0, 1);
    return 0.0 < reshape(first, {});
  }

  /// A body may be traced several times, and must draw the same step in each.
  std::function<Term(Term)> subgraph_step() {
    return [this, seed = random_()](Term x) { return Model(sizes_, seed).step(x); };
  }

  /// Later steps make weights for the channels, so their number must not depend on the branch.
  Term either(Term x) {
    const auto body = [&, step = subgraph_step()] { return Terms{projection(step(x), x.size(3))}; };
    return branch(sizes_, coin(), {body, [&] { return Terms{tanh(x)}; }}).front();
  }

  static Term projection(Term x, int64_t channels) {
    const double reach = 1.5 / std::sqrt(static_cast<double>(x.size(3)));
    return matmul(x,
                  constant(*x.builder, random_tensor({DType::F32, {x.size(3), channels}}, 0, -reach, reach)));
  }

  /// The count comes from the data, and may be 0.
  Term repeated(Term x) {
    const int64_t axis = below(4);
    const auto body = [&](Term /*index*/, const Terms& carried) {
      return Terms{tanh(projection(carried[0], x.size(3))) + softmax(x, axis)};
    };
    return loop(sizes_, {cast(coin(), DType::I64) * 3.0, {x}}, body).front();
  }

  /// As a recurrent layer does, it takes a step for each position along the axis.
  Term recurrence(Term x, int64_t axis) {
    const Term rows = compacted(move_axis(x, axis, 0), 0);
    const auto body = [&](Term index, const Terms& carried) {
      const Term state = tanh(row(rows, index) + carried[0] * 0.5);
      return Terms{state, state};
    };
    const Term start = broadcast(scalar(x, 0), lengths(rows, 1, 4));
    return move_axis(loop(sizes_, {rows.length(0), {start}}, body).back(), 0, axis);
  }

  /// The whole axis or the first half of it, as the data decides.
  Term prefix(Term x, int64_t axis) {
    const Size length = x.length(axis);
    const Term count = select(coin(), number(tracer_, length), number(tracer_, divide_up(length, 2)));
    const Guess guess{.kind = Guess::Kind::Count, .most = tracer_.capacity(length)};
    return slice(x, axis, 0, tracer_.smaller(sizes_.measure(count.id, guess), length));
  }

  /// The merged axis has padding in its middle.
  Term across_merged_axes(Term x) {
    const Sizes sizes = x.lengths();
    const Term rows = reshape(x, {sizes[0], sizes[1] * sizes[2], sizes[3]});
    switch (below(3)) {
      // Equal rows less their whole mean would be nothing but rounding.
      case 0: return reshape(rows - mean(rows, {1}) * 0.5, sizes);
      case 1: return reshape(flip(rows, {1}), sizes);
      default: {
        const Term products = matmul(rows, rows, {.transpose_a = true}) /
                              cast(number(tracer_, sizes[1] * sizes[2]), DType::F32);
        return reshape(tanh(matmul(rows, products) * 0.125), sizes);
      }
    }
  }

  SizeEvaluator& sizes_;
  Tracer& tracer_;
  std::mt19937_64 random_;
};

}  // namespace

Traced random_open_model(uint64_t seed, const OpenSizes& sizes, const OpenSizes& capacities) {
  const int64_t channels = std::array{1, 3, 8, 16, 20}[seed % 5];
  const InputAxes axes{{"x",
                        {{"n", sizes[0], capacities[0]},
                         {"h", sizes[1], capacities[1]},
                         {"w", sizes[2], capacities[2]},
                         {"", channels}}}};
  return trace(axes, [&](Tracer& tracer, const std::map<std::string, Sizes>& inputs) {
    Evaluator evaluator(tracer);
    SizeEvaluator size_evaluator(tracer, evaluator);
    Model model(size_evaluator, seed);
    Term x = add_input("x", DType::F32, inputs.at("x"), {}, tracer, evaluator);
    for (int64_t steps = 1 + model.below(4); steps > 0; --steps) {
      x = model.step(x);
      if (steps == 1 || model.below(4) == 0) add_output("y" + std::to_string(steps), x);
    }
  });
}

}  // namespace fg::test
