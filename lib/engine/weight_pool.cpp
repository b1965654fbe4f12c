#include "engine/weight_pool.h"
#include "graph/subgraphs.h"

#include <string_view>

namespace fg::engine {
namespace {

std::string_view content(const Tensor& tensor) { return {tensor.as<char>().data(), tensor.bytes().size()}; }

}  // namespace

void WeightPool::share(Graph& graph) {
  const std::scoped_lock sharing(sharing_);
  std::erase_if(constants_, [](const auto& entry) { return entry.second.expired(); });
  graph = transform_graphs(std::move(graph), [&](Graph part) {
    for (Value& value : part.values) {
      if (!value.constant) continue;
      const std::shared_ptr<const Tensor> owner = intern(*value.constant);
      value.constant = Tensor(value.type, {owner, owner->bytes().data()});
    }
    return part;
  });
}

std::shared_ptr<const Tensor> WeightPool::intern(const Tensor& constant) {
  const size_t hash = std::hash<std::string_view>()(content(constant));
  for (auto [entry, end] = constants_.equal_range(hash); entry != end; ++entry) {
    std::shared_ptr<const Tensor> known = entry->second.lock();
    // The dtype decides how the bytes are aligned.
    if (known && known->type().dtype == constant.type().dtype &&
        (known->bytes().data() == constant.bytes().data() ? known->bytes().size() == constant.bytes().size()
                                                          : content(*known) == content(constant))) {
      return known;
    }
  }
  auto added = std::make_shared<const Tensor>(constant);
  constants_.emplace(hash, added);
  return added;
}

}  // namespace fg::engine
