#include "graph/file/encode.h"

#include <map>
#include <unordered_map>
#include <utility>

#include "support/error.h"

namespace fg::file {
namespace {

template <typename T>
using Offset = flatbuffers::Offset<T>;

/// FlatBuffers aborts at 2 GiB. The margin is for the few tables between two lists or strings.
constexpr size_t kMaxBytes = FLATBUFFERS_MAX_BUFFER_SIZE - (1 << 20);

/// Sharing longer ones could make a file unfold to more than a reader accepts.
constexpr size_t kMostSharedBytes = 128;

/// Parts are built into named locals, since the order of a call's arguments would let the bytes of a file
/// depend on the compiler.
class Encoder {
 public:
  explicit Encoder(size_t inline_bytes) : inline_bytes_(inline_bytes) {
    // So that `flatc --json` shows every field.
    builder_.ForceDefaults(true);
  }

  Encoded model(const Model& model) && {
    const auto graphs = each(model.graphs, [&](const Graph& entry) { return graph(entry); });
    const auto embedded = model.source ? source(*model.source) : 0;
    const auto custom = entries(model.metadata.custom);
    const auto about = entries(model.metadata.about);
    const schema::Extent extent(0, segment_size_);
    schema::FinishModelBuffer(
        builder_, schema::CreateModel(builder_, kVersion, segment_.empty() ? nullptr : &extent, graphs,
                                      embedded, custom, about));
    return {builder_.Release(), std::move(segment_)};
  }

 private:
  void check_room(size_t bytes) const {
    if (builder_.GetSize() + bytes > kMaxBytes) fail("the FlatBuffer would be over the limit of 2 GiB");
  }

  /// Stores a short string or list of numbers once, since repeated layers have the same names and shapes. A
  /// string has elements of size 0.
  template <typename Create>
  std::invoke_result_t<Create> shared(size_t element_size, std::string_view bytes, const Create& create) {
    if (bytes.size() > kMostSharedBytes) return create();
    const auto [entry, is_new] = shared_.try_emplace(static_cast<char>(element_size) + std::string(bytes));
    if (is_new) entry->second = create().o;
    return entry->second;
  }

  template <typename T>
  Offset<flatbuffers::Vector<T>> list(const T* entries, size_t count) {
    const auto create = [&] {
      check_room(count * sizeof(T));
      return builder_.CreateVector(entries, count);
    };
    if constexpr (std::is_integral_v<T>) {
      return shared(sizeof(T), {reinterpret_cast<const char*>(entries), count * sizeof(T)}, create);
    } else {
      return create();
    }
  }

  template <typename T>
  Offset<flatbuffers::Vector<T>> list(const std::vector<T>& entries) {
    return list(entries.data(), entries.size());
  }

  template <typename T, typename Encode, typename Result = std::invoke_result_t<Encode, const T&>>
  Offset<flatbuffers::Vector<Result>> each(const std::vector<T>& entries, const Encode& encode_one) {
    std::vector<Result> results;
    results.reserve(entries.size());
    for (const T& entry : entries) results.push_back(encode_one(entry));
    return list(results);
  }

  auto ids(const std::vector<ValueId>& values) {
    return each(values, [](ValueId id) { return static_cast<int32_t>(id); });
  }

  Offset<flatbuffers::String> string(std::string_view text) {
    check_room(text.size());
    return shared(0, text, [&] { return builder_.CreateString(text); });
  }

  auto names(const std::vector<std::string>& entries) {
    return each(entries,
                [&](const std::string& name) { return schema::CreateSource(builder_, string(name)); });
  }

  Offset<flatbuffers::Vector<Offset<schema::Size>>> sizes(const std::vector<Size>& entries) {
    if (entries.empty()) return 0;
    return each(entries,
                [&](const Size& size) { return schema::CreateSize(builder_, string(to_string(size))); });
  }

  Offset<schema::Constant> constant(const Tensor& tensor) {
    const std::span<const std::byte> bytes = tensor.bytes();
    if (bytes.size() <= inline_bytes_) {
      return schema::CreateConstant(builder_, 0, 0, list(tensor.as<uint8_t>().data(), bytes.size()));
    }
    const auto [place, is_new] =
        offsets_.try_emplace({bytes.data(), bytes.size()}, round_up(segment_size_, kAlignment));
    if (is_new) {
      segment_.push_back(bytes);
      segment_size_ = place->second + std::ssize(bytes);
    }
    const schema::Extent extent(place->second, bytes.size());
    return schema::CreateConstant(builder_, 0, 0, 0, &extent);
  }

  Offset<schema::Value> value(const Value& value) {
    const auto name = value.name.empty() ? 0 : string(value.name);
    const auto shape = list(value.type.shape);
    const auto data = value.constant ? constant(*value.constant) : 0;
    const auto size = value.size ? string(to_string(*value.size)) : 0;
    return schema::CreateValue(builder_, name, static_cast<schema::DType>(value.type.dtype), shape, data,
                               size);
  }

  Offset<schema::Box> box(const Box& box) {
    const auto origin = list(box.origin);
    const auto shape = list(box.view.shape);
    const auto strides = list(box.view.strides);
    return schema::CreateBox(builder_, box.input, origin, shape, strides, box.view.offset);
  }

  Offset<schema::Window> window(const Window& window) {
    const auto size = list(window.size);
    const auto strides = list(window.strides);
    const auto dilations = list(window.dilations);
    const auto before = list(window.pad_before);
    const auto after = list(window.pad_after);
    return schema::CreateWindow(builder_, size, strides, dilations, before, after);
  }

  Offset<schema::Boundary> boundary(const Boundary& boundary) {
    const auto code = string(boundary.code);
    const auto detail = string(boundary.detail);
    return schema::CreateBoundary(builder_, boundary.input, code, detail);
  }

  Offset<schema::Elementwise> op(const Elementwise& op) {
    return schema::CreateElementwise(builder_, string(info(op.function).name));
  }

  Offset<schema::Raster> op(const Raster& op) {
    const auto frame = list(op.frame);
    const auto boxes = each(op.boxes, [&](const Box& entry) { return box(entry); });
    return schema::CreateRaster(builder_, frame, boxes);
  }

  Offset<schema::Reduce> op(const Reduce& op) {
    return schema::CreateReduce(builder_, static_cast<schema::Reducer>(op.reducer), list(op.axes));
  }

  Offset<schema::Gather> op(const Gather& op) { return schema::CreateGather(builder_, op.axis); }

  Offset<schema::Scatter> op(const Scatter& op) {
    if (!op.reducer) return schema::CreateScatter(builder_, op.axis);
    return schema::CreateScatter(builder_, op.axis, static_cast<schema::Reducer>(*op.reducer));
  }

  Offset<schema::Scan> op(const Scan& op) {
    return schema::CreateScan(builder_, static_cast<schema::Reducer>(op.reducer), op.axis, op.reversed,
                              op.exclusive);
  }

  Offset<schema::Sort> op(const Sort& op) {
    return schema::CreateSort(builder_, op.axis, op.count, op.descending);
  }

  Offset<schema::Matmul> op(const Matmul& op) {
    return schema::CreateMatmul(builder_, op.transpose_a, op.transpose_b, op.widens, op.may_quantize,
                                op.may_pair);
  }

  Offset<schema::Conv> op(const Conv& op) {
    return schema::CreateConv(builder_, window(op.window), op.groups, op.widens, op.may_pair);
  }

  Offset<schema::Pool> op(const Pool& op) {
    return schema::CreatePool(builder_, static_cast<schema::Reducer>(op.reducer), window(op.window));
  }

  Offset<schema::Plugin> op(const Plugin& op) {
    const auto schedule = list(op.schedule);
    const auto boundaries = each(op.boundaries, [&](const Boundary& entry) { return boundary(entry); });
    const auto body = graph(*op.body);
    return schema::CreatePlugin(builder_, op.kernel, schedule, boundaries, body);
  }

  Offset<schema::If> op(const If& op) {
    const auto first = graph(*op.branches.front());
    return schema::CreateIf(builder_, first, graph(*op.branches.back()));
  }

  Offset<schema::Loop> op(const Loop& op) {
    return schema::CreateLoop(builder_, graph(*op.body), op.carried, op.rows, op.has_condition);
  }

  Offset<schema::Measure> op(const Measure& op) { return schema::CreateMeasure(builder_, op.symbol); }

  template <typename Table>
  static std::pair<schema::Op, Offset<void>> tagged(Offset<Table> table) {
    return {schema::Op{schema::OpTraits<Table>::enum_value}, table.Union()};
  }

  Offset<schema::Command> command(const Command& command) {
    const auto [tag, table] = std::visit([&](const auto& kind) { return tagged(op(kind)); }, command.op);
    const auto inputs = ids(command.inputs);
    const auto outputs = ids(command.outputs);
    const auto sources = names(command.sources);
    return schema::CreateCommand(builder_, tag, table, inputs, outputs, sources);
  }

  auto ports(const std::vector<Port>& entries) {
    return each(entries, [&](const Port& port) {
      const auto name = string(port.name);
      return schema::CreatePort(builder_, name, static_cast<int32_t>(port.value), sizes(port.sizes));
    });
  }

  Offset<schema::Graph> graph(const Graph& graph) {
    const auto values = each(graph.values, [&](const Value& entry) { return value(entry); });
    const auto inputs = ports(graph.inputs);
    const auto commands = each(graph.commands, [&](const Command& entry) { return command(entry); });
    const auto outputs = ports(graph.outputs);
    const auto symbol = [&](const Symbol& entry) {
      return schema::CreateSymbol(builder_, string(entry.name), entry.capacity, entry.example,
                                  static_cast<schema::SymbolKind>(entry.kind), entry.least);
    };
    const auto symbols = graph.symbols.empty() ? 0 : each(graph.symbols, symbol);
    return schema::CreateGraph(builder_, values, inputs, commands, outputs, symbols, sizes(graph.conditions));
  }

  Offset<flatbuffers::Vector<Offset<schema::Entry>>> entries(const Metadata::Entries& all) {
    std::vector<Offset<schema::Entry>> tables;
    for (const auto& [key, value] : all) {
      const auto stored_key = string(key);
      tables.push_back(schema::CreateEntry(builder_, stored_key, string(value)));
    }
    return tables.empty() ? 0 : list(tables);
  }

  Offset<schema::EmbeddedSource> source(const EmbeddedSource& source) {
    const auto tensors = graph(source.tensors);
    const auto outputs = names(source.outputs);
    const auto precision = string(source.precision);
    return schema::CreateEmbeddedSource(builder_, tensors, outputs, precision, names(source.disabled_passes));
  }

  size_t inline_bytes_;
  flatbuffers::FlatBufferBuilder builder_;
  std::vector<std::span<const std::byte>> segment_;
  int64_t segment_size_ = 0;
  std::unordered_map<std::string, flatbuffers::uoffset_t> shared_;
  /// Where in the segment each run of memory has gone.
  std::map<std::pair<const std::byte*, size_t>, int64_t> offsets_;
};

}  // namespace

Encoded encode(const Model& model, size_t inline_bytes) { return Encoder(inline_bytes).model(model); }

}  // namespace fg::file
