#include "graph/file/decode.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "graph/infer.h"
#include "support/error.h"
#include "support/quote.h"

namespace fg::file {
namespace {

template <typename T>
using List = flatbuffers::Vector<T>;

/// Many tables may point at one list or string, so a small file could unfold to a vast graph. It may unfold
/// to this many times its size, which leaves room for writers that share repeated names.
constexpr size_t kMaxUnfolding = 64;

template <typename Ours, typename Theirs>
Ours convert_enum(Theirs tag, const char* kind) {
  if (tag > Theirs::MAX) fail("there is no {} number {}", kind, index_of(tag));
  return static_cast<Ours>(tag);
}

/// Floats may round, but must not overflow. Integers must not change.
template <typename Number>
Tensor exact_or_rounded(Tensor tensor, std::span<const Number> numbers) {
  const std::vector<double> held = tensor.to_doubles();
  for (size_t index = 0; index < numbers.size(); ++index) {
    const auto given = static_cast<double>(numbers[index]);
    if (is_float(tensor.type().dtype) ? std::isinf(held[index]) != std::isinf(given) : held[index] != given) {
      fail("{} is not a number that {} holds", numbers[index], name_of(tensor.type().dtype));
    }
  }
  return tensor;
}

void check_byte_count(const TensorType& type, uint64_t count) {
  if (count != static_cast<uint64_t>(type.bytes())) {
    fail("{} takes {} bytes, but {} are given", to_string(type), type.bytes(), count);
  }
}

/// The shape of one of a command's values, to take a default from. The verifier names a missing value.
Shape shape_of_operand(const Graph& graph, const std::vector<ValueId>& ids, size_t position) {
  const bool exists = position < ids.size() && index_of(ids[position]) < graph.values.size();
  return exists ? graph.shape(ids[position]) : Shape();
}

class Decoder {
 public:
  Decoder(size_t size, SharedBytes segment)
      : allowance_(size * kMaxUnfolding), segment_(std::move(segment)) {}

  Model model(const schema::Model& table) {
    Model result{each(table.graphs(), "graph", [&](const auto& entry) { return graph(entry, false); })};
    if (table.source() != nullptr)
      result.source = in_context("its source", [&] { return source(*table.source()); });
    result.metadata = {entries(table.metadata()), entries(table.about())};
    return result;
  }

 private:
  void spend(size_t bytes) {
    if (bytes > allowance_) fail("the file unfolds to over {} times its size", kMaxUnfolding);
    allowance_ -= bytes;
  }

  template <typename T>
  std::span<const T> numbers(const List<T>* list) {
    if (list == nullptr || list->size() == 0) return {};
    // The FlatBuffers verifier checks only the alignment of a list's length.
    if (reinterpret_cast<uintptr_t>(list->Data()) % sizeof(T) != 0)
      fail("a list is misaligned: the file is corrupt");
    spend(list->size() * sizeof(T));
    return {list->data(), list->size()};
  }

  Shape integers(const List<int64_t>* list, Shape fallback = {}) {
    if (list == nullptr) return fallback;
    const std::span<const int64_t> entries = numbers(list);
    return {entries.begin(), entries.end()};
  }

  Shape shape(const List<int64_t>* list, Shape fallback = {}) {
    Shape result = integers(list, std::move(fallback));
    check_shape(result);
    return result;
  }

  std::vector<ValueId> ids(const List<int32_t>* list) {
    std::vector<ValueId> result;
    for (const int32_t id : numbers(list)) result.push_back(static_cast<ValueId>(id));
    return result;
  }

  std::string string(const flatbuffers::String* text, std::string_view fallback = {}) {
    const std::string_view chosen = text != nullptr ? text->string_view() : fallback;
    spend(chosen.size());
    return std::string(chosen);
  }

  template <typename Table, typename Decode>
  std::vector<std::invoke_result_t<Decode, const Table&>> each(const List<flatbuffers::Offset<Table>>* tables,
                                                               const char* kind, const Decode& decode_one) {
    std::vector<std::invoke_result_t<Decode, const Table&>> results;
    if (tables == nullptr) return results;
    results.reserve(tables->size());
    in_context([&] { return fmt::format("{} {}", kind, results.size()); },
               [&] {
                 for (const Table* table : *tables) results.push_back(decode_one(*table));
               });
    return results;
  }

  std::vector<std::string> names(const List<flatbuffers::Offset<schema::Source>>* tables, const char* kind) {
    return each(tables, kind, [&](const auto& entry) { return string(entry.name()); });
  }

  std::vector<Size> sizes(const List<flatbuffers::Offset<schema::Size>>* tables, const char* kind) {
    return each(tables, kind, [&](const auto& entry) { return parse_size(string(entry.expression())); });
  }

  Tensor stored_constant(const schema::Extent& extent, const TensorType& type) const {
    check_byte_count(type, extent.size());
    if (extent.offset() > segment_.size || extent.size() > segment_.size - extent.offset()) {
      fail("its constant lies outside the segment of {} bytes", segment_.size);
    }
    if (extent.offset() % kAlignment != 0) fail("its constant's offset is not a multiple of {}", kAlignment);
    return {type, segment_.at(extent.offset())};
  }

  Tensor constant(const schema::Constant& table, const TensorType& type) {
    const std::initializer_list<const void*> forms = {table.floats(), table.integers(), table.bytes(),
                                                      table.stored()};
    if (std::ranges::count(forms, nullptr) < 3)
      fail("a constant takes only one of floats, integers, bytes and stored");
    if (table.stored() != nullptr) return stored_constant(*table.stored(), type);
    if (table.floats() != nullptr) {
      if (!is_float(type.dtype)) fail("{} takes integers, not floats", name_of(type.dtype));
      const std::span<const double> floats = numbers(table.floats());
      return exact_or_rounded(Tensor::from_doubles(type, floats), floats);
    }
    if (table.integers() != nullptr) {
      const std::span<const int64_t> whole = numbers(table.integers());
      return exact_or_rounded(Tensor::from_integers(type, whole), whole);
    }
    const std::span<const uint8_t> bytes = numbers(table.bytes());
    check_byte_count(type, bytes.size());
    Tensor tensor(type);
    std::ranges::copy(bytes, tensor.writable<uint8_t>().begin());
    return tensor;
  }

  Value value(const schema::Value& table) {
    Value result{{convert_enum<DType>(table.dtype(), "dtype"), shape(table.shape())}, string(table.name())};
    if (table.constant() != nullptr) result.constant = constant(*table.constant(), result.type);
    if (table.size() != nullptr) result.size = parse_size(string(table.size()));
    return result;
  }

  static Elementwise elementwise(const schema::Elementwise& table) {
    const std::string_view name = table.function()->string_view();
    const std::optional<Function> function = parse_function(name);
    if (!function) fail("there is no function {}", quote(name));
    return {*function};
  }

  Box box(const schema::Box& table, const Shape& frame) {
    const Shape extents = shape(table.shape(), frame);
    return {integers(table.origin(), Shape(frame.size(), 0)),
            table.input(),
            {extents, integers(table.strides(), dense_strides(extents)), table.offset()}};
  }

  Raster raster(const schema::Raster& table, Shape output) {
    const Shape frame = shape(table.frame(), std::move(output));
    return {frame, each(table.boxes(), "box", [&](const auto& entry) { return box(entry, frame); })};
  }

  Window window(const schema::Window* table, Shape default_size) {
    if (table == nullptr) return dense_window(std::move(default_size));
    Window dense = dense_window(integers(table->size(), std::move(default_size)));
    return {dense.size, integers(table->strides(), dense.strides),
            integers(table->dilations(), dense.dilations), integers(table->pad_before(), dense.pad_before),
            integers(table->pad_after(), dense.pad_after)};
  }

  Reduce reduce(const schema::Reduce& table) {
    return {convert_enum<Reducer>(table.reducer(), "reducer"), integers(table.axes())};
  }

  static Scatter scatter(const schema::Scatter& table) {
    const auto reducer = table.reducer();
    if (!reducer) return {table.axis()};
    return {table.axis(), convert_enum<Reducer>(*reducer, "reducer")};
  }

  static Scan scan(const schema::Scan& table) {
    return {convert_enum<Reducer>(table.reducer(), "reducer"), table.axis(), table.reversed(),
            table.exclusive()};
  }

  static Sort sort(const schema::Sort& table) { return {table.axis(), table.count(), table.descending()}; }

  static Matmul matmul(const schema::Matmul& table) {
    return {table.transpose_a(), table.transpose_b(), table.widens(), table.may_quantize(), table.may_pair()};
  }

  Conv conv(const schema::Conv& table, const Shape& weights) {
    return {window(table.window(), window_size_of(weights)), table.groups(), table.widens(),
            table.may_pair()};
  }

  Pool pool(const schema::Pool& table) {
    return {convert_enum<Reducer>(table.reducer(), "reducer"), window(table.window(), {})};
  }

  Plugin plugin(const schema::Plugin& table) {
    const auto boundary = [&](const schema::Boundary& entry) {
      return Boundary{entry.input(), string(entry.code()), string(entry.detail())};
    };
    Graph body = in_context("in its body", [&] { return graph(*table.body(), true); });
    return {table.kernel(), std::make_shared<const Graph>(std::move(body)), integers(table.schedule()),
            each(table.boundaries(), "boundary", boundary)};
  }

  std::shared_ptr<const Graph> subgraph(const schema::Graph& table) {
    return std::make_shared<const Graph>(in_context("in its subgraph", [&] { return graph(table, false); }));
  }

  If choice(const schema::If& table) {
    return {{subgraph(*table.then_branch()), subgraph(*table.else_branch())}};
  }

  Loop loop(const schema::Loop& table) {
    return {subgraph(*table.body()), table.carried(), table.rows(), table.has_condition()};
  }

  Op op(const schema::Command& table, const Graph& owner, const Command& command) {
    if (table.op() == nullptr) fail("it has no op");
    switch (table.op_type()) {
      case schema::Op::Elementwise: return elementwise(*table.op_as_Elementwise());
      case schema::Op::Raster:
        return raster(*table.op_as_Raster(), shape_of_operand(owner, command.outputs, 0));
      case schema::Op::Reduce: return reduce(*table.op_as_Reduce());
      case schema::Op::Gather: return Gather{table.op_as_Gather()->axis()};
      case schema::Op::Scatter: return scatter(*table.op_as_Scatter());
      case schema::Op::Scan: return scan(*table.op_as_Scan());
      case schema::Op::Sort: return sort(*table.op_as_Sort());
      case schema::Op::Matmul: return matmul(*table.op_as_Matmul());
      case schema::Op::Conv: return conv(*table.op_as_Conv(), shape_of_operand(owner, command.inputs, 1));
      case schema::Op::Pool: return pool(*table.op_as_Pool());
      case schema::Op::Plugin: return plugin(*table.op_as_Plugin());
      case schema::Op::If: return choice(*table.op_as_If());
      case schema::Op::Loop: return loop(*table.op_as_Loop());
      case schema::Op::Measure: return Measure{table.op_as_Measure()->symbol()};
      case schema::Op::NONE: break;
    }
    fail("there is no op_type number {}", index_of(table.op_type()));
  }

  Command command(const schema::Command& table, const Graph& owner, bool in_body) {
    if (in_body && table.op_type() == schema::Op::Plugin) fail("a body holds no plugins");
    Command result{.inputs = ids(table.inputs()),
                   .outputs = ids(table.outputs()),
                   .sources = names(table.sources(), "source")};
    result.op = op(table, owner, result);
    return result;
  }

  Port port(const schema::Port& table, const Graph& owner) {
    if (!table.value().has_value()) fail("it has no value");
    const auto id = static_cast<ValueId>(*table.value());
    return {string(table.name(), index_of(id) < owner.values.size() ? std::string_view(owner[id].name) : ""),
            id, sizes(table.sizes(), "size")};
  }

  Graph graph(const schema::Graph& table, bool is_body) {
    Graph result;
    result.values = each(table.values(), "value", [&](const auto& entry) { return value(entry); });
    result.inputs = each(table.inputs(), "input", [&](const auto& entry) { return port(entry, result); });
    result.commands =
        each(table.commands(), "command", [&](const auto& entry) { return command(entry, result, is_body); });
    result.outputs = each(table.outputs(), "output", [&](const auto& entry) { return port(entry, result); });
    result.symbols = each(table.symbols(), "symbol", [&](const auto& entry) {
      return Symbol{string(entry.name()), entry.capacity(), entry.example(),
                    convert_enum<Symbol::Kind>(entry.kind(), "kind of symbol"), entry.least()};
    });
    result.conditions = sizes(table.conditions(), "condition");
    return result;
  }

  Metadata::Entries entries(const List<flatbuffers::Offset<schema::Entry>>* tables) {
    const auto pairs = each(tables, "metadata entry", [&](const schema::Entry& entry) {
      return std::pair(string(entry.key()), string(entry.value()));
    });
    return {pairs.begin(), pairs.end()};
  }

  EmbeddedSource source(const schema::EmbeddedSource& table) {
    return {graph(*table.tensors(), true), names(table.outputs(), "output"), string(table.precision()),
            names(table.disabled_passes(), "disabled pass")};
  }

  /// The bytes of lists and strings that may still be copied.
  size_t allowance_;
  SharedBytes segment_;
};

}  // namespace

Model decode(const schema::Model& model, size_t size, const SharedBytes& segment) {
  return Decoder(size, segment).model(model);
}

}  // namespace fg::file
