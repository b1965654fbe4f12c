#include "graph/text/call.h"

#include <algorithm>
#include <array>

#include "graph/builder.h"
#include "graph/infer.h"
#include "graph/names.h"
#include "support/error.h"
#include "support/quote.h"

namespace fg::text {
namespace {

/// More than any call takes, which keeps the search among them short.
constexpr size_t kMaxAttributes = 16;

template <typename T>
T required(std::string_view name, std::optional<T> fallback) {
  if (!fallback) fail("the attribute {} is missing", name);
  return std::move(*fallback);
}

void expect_operands(const Call& call, size_t count) {
  if (call.operands.size() != count) {
    fail("{} takes {} operand{}, not {}", call.name, count, count == 1 ? "" : "s", call.operands.size());
  }
}

ValueId only_operand(const Call& call) {
  expect_operands(call, 1);
  return call.operands.front();
}

std::optional<Shape> stated_shape(const Call& call) {
  if (!call.stated) return std::nullopt;
  return call.stated->shape;
}

/// The Builder leaves out a raster that changes nothing, but a text says what it means.
ValueId as_command(Builder& builder, const Call& call, ValueId result) {
  if (result != call.operands.front()) return result;
  return builder.raster(view_raster(dense_view(builder.shape(result))), {result}, builder.shape(result));
}

ValueId cast(Builder& builder, Call& call) {
  const ValueId operand = only_operand(call);
  if (!call.dtype && !call.stated) fail("a cast needs its dtype, as in cast(x, i32)");
  const ValueId result =
      builder.graph().add({{call.dtype ? *call.dtype : call.stated->dtype, builder.shape(operand)}});
  builder.graph().commands.push_back({Elementwise{Function::Cast}, {operand}, {result}});
  return result;
}

ValueId reshape(Builder& builder, Call& call) {
  return as_command(
      builder, call,
      builder.reshape(only_operand(call), call.attributes.main_list("shape", stated_shape(call))));
}

ValueId broadcast(Builder& builder, Call& call) {
  return as_command(
      builder, call,
      builder.broadcast(only_operand(call), call.attributes.main_list("shape", stated_shape(call))));
}

ValueId transpose(Builder& builder, Call& call) {
  return as_command(builder, call, builder.transpose(only_operand(call), call.attributes.main_list("axes")));
}

ValueId slice(Builder& builder, Call& call) {
  const int64_t axis = call.attributes.number("axis");
  const int64_t start = call.attributes.number("start", 0);
  const int64_t count = call.attributes.number("count");
  return builder.slice(only_operand(call), axis, start, count, call.attributes.number("step", 1));
}

ValueId concat(Builder& builder, Call& call) {
  return builder.concat(call.operands, call.attributes.number("axis"));
}

ValueId pad(Builder& builder, Call& call) {
  if (call.operands.size() == 1) call.operands.push_back(builder.scalar(builder.dtype(call.operands[0]), 0));
  expect_operands(call, 2);
  const Shape none(builder.shape(call.operands[0]).size(), 0);
  const Shape before = call.attributes.per_axis("before", none.size(), none);
  return builder.pad(call.operands[0], before, call.attributes.per_axis("after", none.size(), none),
                     call.operands[1]);
}

View take_view(Attributes& attributes, std::optional<Shape> default_shape) {
  const Shape shape = attributes.main_list("shape", std::move(default_shape));
  check_shape(shape);
  return {shape, attributes.per_axis("strides", shape.size(), dense_strides(shape)),
          attributes.number("offset", 0)};
}

ValueId view(Builder& builder, Call& call) {
  const Raster moves = view_raster(take_view(call.attributes, stated_shape(call)));
  return builder.raster(moves, {only_operand(call)}, stated_shape(call).value_or(moves.frame));
}

ValueId raster(Builder& builder, Call& call) {
  const Shape frame = call.attributes.main_list("frame", stated_shape(call));
  check_shape(frame);
  Raster moves{.frame = frame};
  for (BoxCall& box : call.boxes) {
    moves.boxes.push_back(
        {box.attributes.list("origin", Shape(frame.size(), 0)), box.input, take_view(box.attributes, frame)});
    box.attributes.refuse_the_rest();
  }
  return builder.raster(std::move(moves), call.operands, stated_shape(call).value_or(frame));
}

ValueId gather(Builder& builder, Call& call) {
  return builder.add(Gather{call.attributes.number("axis", 0)}, call.operands);
}

ValueId scatter(Builder& builder, Call& call) {
  return builder.add(Scatter{call.attributes.number("axis", 0)}, call.operands);
}

ValueId sort(Builder& builder, Call& call) {
  const Shape shape = builder.shape(only_operand(call));
  const int64_t axis = call.attributes.number("axis", 0);
  const int64_t all = axis >= 0 && axis < std::ssize(shape) ? shape[axis] : 0;
  return builder.add(Sort{axis, call.attributes.number("count", all), call.attributes.flag("descending")},
                     call.operands);
}

ValueId measure(Builder& builder, Call& call) {
  return builder.add(Measure{call.attributes.number("symbol")}, call.operands);
}

ValueId matmul(Builder& builder, Call& call) {
  return builder.add(Matmul{call.attributes.flag("transpose_a"), call.attributes.flag("transpose_b"),
                            call.attributes.flag("widens"), call.attributes.flag("may_quantize"),
                            call.attributes.flag("may_pair")},
                     call.operands);
}

Window take_window(Attributes& attributes, Shape size) {
  const size_t axes = size.size();
  const Window dense = dense_window(size);
  const Shape both = attributes.per_axis("pad", axes, dense.pad_before);
  return {std::move(size), attributes.per_axis("strides", axes, dense.strides),
          attributes.per_axis("dilations", axes, dense.dilations),
          attributes.per_axis("pad_before", axes, both), attributes.per_axis("pad_after", axes, both)};
}

ValueId conv(Builder& builder, Call& call) {
  expect_operands(call, 2);
  Window window = take_window(call.attributes, window_size_of(builder.shape(call.operands[1])));
  return builder.add(Conv{std::move(window), call.attributes.number("groups", 1),
                          call.attributes.flag("widens"), call.attributes.flag("may_pair")},
                     call.operands);
}

ValueId pool(Builder& builder, Call& call, Reducer reducer) {
  const size_t axes = std::max<int64_t>(builder.type(only_operand(call)).rank() - 2, 0);
  return builder.add(Pool{reducer, take_window(call.attributes, call.attributes.per_axis("size", axes))},
                     call.operands);
}

struct Form {
  std::string_view name;
  ValueId (*append)(Builder&, Call&);
};

constexpr auto kForms = std::to_array<Form>({
    {"broadcast", broadcast},
    {"cast", cast},
    {"concat", concat},
    {"conv", conv},
    {"gather", gather},
    {"matmul", matmul},
    {"measure", measure},
    {"pad", pad},
    {"raster", raster},
    {"reshape", reshape},
    {"scatter", scatter},
    {"slice", slice},
    {"sort", sort},
    {"transpose", transpose},
    {"view", view},
});

std::optional<Reducer> reducer_after(std::string_view prefix, std::string_view name) {
  return name.starts_with(prefix) ? parse_reducer(name.substr(prefix.size())) : std::nullopt;
}

ValueId dispatch(Builder& builder, Call& call) {
  if (const auto* form = std::ranges::find(kForms, call.name, &Form::name); form != kForms.end()) {
    return form->append(builder, call);
  }
  if (const auto function = parse_function(call.name)) return builder.apply(*function, call.operands);
  if (const auto reducer = reducer_after("pool_", call.name)) return pool(builder, call, *reducer);
  if (const auto reducer = reducer_after("reduce_", call.name)) {
    return builder.add(Reduce{*reducer, call.attributes.main_list("axes")}, call.operands);
  }
  if (const auto reducer = reducer_after("scan_", call.name)) {
    return builder.add(Scan{*reducer, call.attributes.number("axis", 0), call.attributes.flag("reversed"),
                            call.attributes.flag("exclusive")},
                       call.operands);
  }
  if (const auto reducer = reducer_after("scatter_", call.name)) {
    return builder.add(Scatter{call.attributes.number("axis", 0), reducer}, call.operands);
  }
  fail("there is no command {}", quote(call.name));
}

}  // namespace

void Attributes::set(std::string_view name, Setting setting) {
  if (take(name)) fail("{} is given twice", name.empty() ? "a list without a name" : name);
  if (settings_.size() == kMaxAttributes) fail("there are too many attributes");
  settings_.emplace_back(name, std::move(setting));
}

std::optional<Attributes::Setting> Attributes::take(std::string_view name) {
  const auto found = std::ranges::find_if(settings_, [&](const auto& entry) { return entry.first == name; });
  if (found == settings_.end()) return std::nullopt;
  Setting setting = std::move(found->second);
  settings_.erase(found);
  return setting;
}

int64_t Attributes::number(std::string_view name, std::optional<int64_t> fallback) {
  const std::optional<Setting> setting = take(name);
  if (!setting) return required(name, fallback);
  if (!std::holds_alternative<int64_t>(*setting)) fail("{} is one number, not a list", name);
  return std::get<int64_t>(*setting);
}

bool Attributes::flag(std::string_view name) {
  const int64_t setting = number(name, 0);
  if (setting != 0 && setting != 1) fail("{} is true or false", name);
  return setting == 1;
}

Shape Attributes::list(std::string_view name, std::optional<Shape> fallback) {
  const std::optional<Setting> setting = take(name);
  if (!setting) return required(name, std::move(fallback));
  if (!std::holds_alternative<Shape>(*setting)) fail("{} is a list in square brackets", name);
  return std::get<Shape>(*setting);
}

Shape Attributes::main_list(std::string_view name, std::optional<Shape> fallback) {
  if (std::optional<Setting> unnamed = take("")) set(name, std::move(*unnamed));
  return list(name, std::move(fallback));
}

Shape Attributes::per_axis(std::string_view name, size_t axes, std::optional<Shape> fallback) {
  const std::optional<Setting> setting = take(name);
  if (!setting) return required(name, std::move(fallback));
  if (const auto* each = std::get_if<int64_t>(&*setting)) return Shape(axes, *each);
  return std::get<Shape>(*setting);
}

void Attributes::refuse_the_rest() const {
  if (settings_.empty()) return;
  const std::string_view name = settings_.front().first;
  if (name.empty()) fail("this list needs a name, as in size=[2,2]");
  fail("there is no attribute {} here", quote(name));
}

ValueId append_call(Graph& graph, Call call) {
  if (call.dtype && call.name != "cast") fail("only a cast takes a dtype");
  Builder builder(graph);
  const ValueId result = dispatch(builder, call);
  call.attributes.refuse_the_rest();
  return result;
}

}  // namespace fg::text
