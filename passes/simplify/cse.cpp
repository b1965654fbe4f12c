#include "passes/simplify/cse.h"

#include <map>
#include <memory_resource>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "passes/rewrite.h"
#include "support/encode.h"

namespace fg::passes {
namespace {

/// Constants up to this size are compared by content. Larger ones are seldom duplicated and slow to read, so
/// they are merged only when they share their memory.
constexpr size_t kSmallBytes = 1 << 16;

void merge_constants(Graph& graph) {
  // A key holds the type, and then either the bytes of a small constant or the address of a large one.
  using Key = std::tuple<DType, Shape, std::string_view, uintptr_t>;
  std::map<Key, ValueId> firsts;
  std::map<std::tuple<DType, Shape, std::string>, ValueId> sizes;
  std::vector<ValueId> merged;
  for (const Value& value : graph.values) {
    merged.push_back(static_cast<ValueId>(merged.size()));
    if (value.size)
      merged.back() =
          sizes.try_emplace({value.type.dtype, value.type.shape, to_string(*value.size)}, merged.back())
              .first->second;
    if (!value.constant) continue;
    const std::span<const char> bytes = value.constant->as<char>();
    const bool is_small = bytes.size() <= kSmallBytes;
    const Key key{value.type.dtype, value.type.shape,
                  std::string_view(bytes.data(), is_small ? bytes.size() : 0),
                  is_small ? 0 : reinterpret_cast<uintptr_t>(bytes.data())};
    merged.back() = firsts.try_emplace(key, merged.back()).first->second;
  }
  for (Command& command : graph.commands) {
    for (ValueId& input : command.inputs) input = merged[index_of(input)];
  }
  for (Port& port : graph.outputs) port.value = merged[index_of(port.value)];
}

/// The hash only selects candidates, which are then compared in full, so it need not read a plugin's body.
struct WithoutBodies {
  static int32_t parts(const Plugin& plugin) { return plugin.kernel; }
  static bool parts(const std::shared_ptr<const Graph>& /*subgraph*/) { return true; }
};

size_t hash_of(const Command& command, const TensorType& type) {
  return std::hash<std::string>()(encode_structure<WithoutBodies>(command.op, command.inputs, type));
}

}  // namespace

Graph eliminate_common_subexpressions(Graph graph) {
  merge_constants(graph);
  // The table lives in an arena. Freeing its entries one by one, in hash order, would fragment the heap and
  // slow down the passes that follow.
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<size_t, std::pmr::vector<ValueId>> seen(graph.commands.size(), &memory);
  return rewrite(std::move(graph), [&](Rewriter& rewriter, const Command& command) -> std::optional<ValueId> {
    const TensorType& type = rewriter.graph().type(command.output());
    std::pmr::vector<ValueId>& candidates = seen[hash_of(command, type)];
    for (const ValueId value : candidates) {
      const Command& earlier = *rewriter.producer(value);
      if (earlier.inputs == command.inputs && earlier.op == command.op && rewriter.type(value) == type)
        return value;
    }
    candidates.push_back(command.output());
    return std::nullopt;
  });
}

}  // namespace fg::passes
