// The two operators that MNN lowers the others to, which is how a static model stores them: Raster copies
// regions, and While computes on regions that move with a counter.
#include <algorithm>
#include <array>

#include "import/mnn/operators.h"
#include "import/mnn/regions.h"

namespace fg::importer::mnn {
namespace {

constexpr int64_t kRegionRank = 3;

View read_stored_view(const Node& node, const wire::View* stored, const Shape& size) {
  View view{size, node.list(Node::present(stored).strides()), stored->offset()};
  expect_length(view.shape, kRegionRank, "a region's size");
  expect_length(view.strides, kRegionRank, "a region's strides");
  return view;
}

TensorType stated_type(const Node& node) {
  const wire::Blob& blob = *node.output_facts().blob();
  return {dtype_of(blob.element_type()), node.list(blob.shape())};
}

Term raster_from_facts(const Node& node) {
  const auto* stored = node.output_facts().regions();
  const int64_t count = stored == nullptr ? 0 : stored->size();
  if (count != node.input_count()) fail("it has {} regions for {} inputs", count, node.input_count());
  std::vector<Region> regions;
  for (int64_t place = 0; place < count; ++place) {
    const wire::Region& region = *stored->Get(place);
    const Shape size = node.list(region.size());
    regions.push_back({node.input(place), read_stored_view(node, region.source(), size),
                       read_stored_view(node, region.target(), size)});
  }
  return write_regions(node.builder(), stated_type(node), std::move(regions));
}

const wire::Attribute* find_attribute(const wire::Attributes& stored, std::string_view name) {
  for (const wire::Attribute* attribute : Node::present(stored.attributes())) {
    if (attribute->name() != nullptr && attribute->name()->string_view() == name) return attribute;
  }
  return nullptr;
}

Shape attribute_list(const Node& node, const wire::Attributes& stored, std::string_view name) {
  return node.list(Node::present(Node::present(find_attribute(stored, name)).list()).integers());
}

/// A region is eleven numbers: the offset and strides of its source, those of its target, and its size.
Term raster_from_attributes(Node& node, const wire::Attributes& stored) {
  constexpr int64_t kLength = 11;
  const Shape numbers = attribute_list(node, stored, "region");
  expect_length(numbers, kLength * node.input_count(), "the regions");
  std::vector<Region> regions;
  for (int64_t place = 0; place < node.input_count(); ++place) {
    const auto at = numbers.begin() + place * kLength;
    const Shape size(at + 8, at + kLength);
    regions.push_back(
        {node.input(place), {size, Strides(at + 1, at + 4), at[0]}, {size, Strides(at + 5, at + 8), at[4]}});
  }
  const DType dtype = node.input(0).dtype();
  const wire::Attribute* bits = find_attribute(stored, "bits");
  const wire::Attribute* code = find_attribute(stored, "code");
  const int wanted_code = is_float(dtype) ? 2 : is_signed_integer(dtype) ? 0 : 1;
  if ((bits != nullptr && bits->integer() != 8 * size_of(dtype)) ||
      (code != nullptr && code->integer() != wanted_code)) {
    fail("an output of another type than its inputs is not supported");
  }
  if (const wire::Attribute* layout = find_attribute(stored, "format")) {
    node.set_output_layout(static_cast<Layout>(std::clamp(layout->integer(), -1, 127)));
  }
  return write_regions(node.builder(), {dtype, attribute_list(node, stored, "shape")}, std::move(regions));
}

Outputs lower_raster(Node& node) {
  const auto* attributes = node.find<wire::Attributes>();
  return {attributes != nullptr ? raster_from_attributes(node, *attributes) : raster_from_facts(node)};
}

/// The one command of a loop, with all of its turns taken at once along a new first axis. Place 0 is its
/// result, and its operands follow.
class LoopBody {
 public:
  LoopBody(const Node& node, const wire::Loop& loop, const wire::LoopCommand& command)
      : node_(&node),
        command_(&command),
        count_(loop.count()),
        size_(node.list(command.size())),
        steps_(node.list(command.steps())),
        tensors_(node.list(command.tensors())),
        counters_(node.list(command.counters())),
        inputs_(node.list(loop.inputs())) {
    const int64_t places = Node::present(command.views()).size();
    expect_length(steps_, places, "the steps");
    expect_length(tensors_, places, "the tensors");
    expect_length(counters_, places, "the counters");
    if (places < 2 || node.list(loop.outputs()) != Shape{tensors_.front()} || counters_.front() >= 0) {
      fail("only a loop that writes its one output in order is supported");
    }
  }

  int64_t operand_count() const { return std::ssize(tensors_) - 1; }

  /// Without one of the region's axes, where a matrix product's operand does not depend on it.
  View view(int64_t place, std::optional<int64_t> unused_axis = {}) const {
    if (place > operand_count()) fail("its command has too few operands");
    View view = read_stored_view(*node_, command_->views()->Get(place), size_);
    if (unused_axis) {
      view.shape.erase(view.shape.begin() + *unused_axis);
      view.strides.erase(view.strides.begin() + *unused_axis);
    }
    view.shape.insert(view.shape.begin(), count_);
    view.strides.insert(view.strides.begin(), steps_[place]);
    return view;
  }

  Term operand(int64_t place, std::optional<int64_t> unused_axis = {}) const {
    View turns = view(place, unused_axis);
    const Term x = input(tensors_[place]);
    if (counters_[place] < 0) return read_checked(x, turns);
    // Every turn that stays inside the tensor is there for the counters to pick from.
    turns.shape[0] = 1;
    check_view(turns, x.elements());
    int64_t last = turns.offset;
    for (size_t axis = 1; axis < turns.shape.size(); ++axis) {
      last += std::max<int64_t>(turns.strides[axis] * (turns.shape[axis] - 1), 0);
    }
    if (turns.strides[0] < 1 || element_count(turns.shape) == 0) fail("it picks from nothing");
    turns.shape[0] = (x.elements() - 1 - last) / turns.strides[0] + 1;
    const Term all = read_view(x, turns, turns.shape);
    return gather(all, along(reshape(input(counters_[place]), {count_}), 0, all.rank()), 0);
  }

 private:
  Term input(int64_t tensor) const {
    const auto found = std::ranges::find(inputs_, tensor);
    if (found == inputs_.end()) fail("only a loop that reads nothing but its inputs is supported");
    return node_->input(found - inputs_.begin());
  }

  static Term read_checked(Term x, const View& view) {
    check_view(view, x.elements());
    return read_view(x, view, view.shape);
  }

  const Node* node_;
  const wire::LoopCommand* command_;
  int64_t count_;
  Shape size_;
  Shape steps_;
  Shape tensors_;
  Shape counters_;
  Shape inputs_;
};

/// The axes of a matrix product's region are its rows, its sum and its columns.
Region compute_turns(const LoopBody& body, const wire::Operation& operation) {
  const auto region = [](Term result, View target) {
    return Region{result, dense_view(result.shape()), std::move(target)};
  };
  const int64_t operands = body.operand_count();
  if (operation.type() == wire::OperatorType::UnaryOp && operands == 1) {
    const auto* function = operation.parameters_as<wire::Unary>();
    return region(function == nullptr ? body.operand(1) : unary(*function, body.operand(1)), body.view(0));
  }
  if (operation.type() == wire::OperatorType::BinaryOp && operands == 2) {
    const Term a = body.operand(1);
    return region(binary(Node::present(operation.parameters_as<wire::Binary>()), a, body.operand(2)),
                  body.view(0));
  }
  if (operation.type() == wire::OperatorType::MatMul && (operands == 2 || operands == 3)) {
    const Term a = body.operand(1, 2);
    const Term product = matmul(a, body.operand(2, 0));
    return region(operands == 2 ? product : product + body.operand(3, 1), body.view(0, 1));
  }
  fail("a loop over {} is not supported", spelled(operation.type(), wire::EnumNameOperatorType));
}

Outputs lower_while(Node& node) {
  const auto* loop = node.find<wire::Loop>();
  if (loop == nullptr) fail("loops over subgraphs are not supported");
  const auto& commands = Node::present(loop->commands());
  // A prelude without an operation only clears the output.
  const auto computes = [](const wire::LoopCommand* prelude) { return prelude->operation() != nullptr; };
  const auto* preludes = loop->preludes();
  if (commands.size() != 1 || commands.Get(0)->accumulation() >= 0 ||
      (preludes != nullptr && std::any_of(preludes->begin(), preludes->end(), computes))) {
    fail("only a loop of one command that does not accumulate is supported");
  }
  const wire::LoopCommand& command = *commands.Get(0);
  const Region result = compute_turns(LoopBody(node, *loop, command), Node::present(command.operation()));
  return {write_regions(node.builder(), stated_type(node), {result})};
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Raster", kAnyCount, lower_raster,
     "Later regions overwrite earlier ones, and what none covers is zero."},
    {"While", kAnyCount, lower_while,
     "Only as static models use it: one copy, gather, unary or binary function or matrix product over "
     "regions."},
});

}  // namespace

std::span<const Operator> raster_operators() { return kOperators; }

}  // namespace fg::importer::mnn
