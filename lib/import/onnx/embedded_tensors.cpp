#include "import/onnx/embedded_tensors.h"

#include "reference/reference.h"

namespace fg::importer::onnx {
namespace {

SharedBytes bytes_of(const std::shared_ptr<const Tensor>& tensor) {
  return {{tensor, tensor->bytes().data()}, tensor->bytes().size()};
}

}  // namespace

std::vector<SharedBytes> EmbeddedTensors::hollow() const {
  size_t most = 1;
  for (const Port& output : graph_.outputs) {
    if (!graph_[output.value].constant) most = std::max<size_t>(most, graph_.type(output.value).bytes());
  }
  const std::shared_ptr<const std::byte> zeros(static_cast<std::byte*>(std::calloc(most, 1)), std::free);
  if (zeros == nullptr) throw std::bad_alloc();
  std::vector<SharedBytes> all;
  for (const Port& output : graph_.outputs) {
    const Value& value = graph_[output.value];
    all.push_back(value.constant ? bytes_of(std::make_shared<const Tensor>(*value.constant))
                                 : SharedBytes{zeros, static_cast<size_t>(value.type.bytes())});
  }
  return all;
}

std::vector<SharedBytes> EmbeddedTensors::whole() {
  const std::scoped_lock computing(computing_);
  std::vector<Tensor> results;
  std::vector<SharedBytes> all;
  for (size_t index = 0; index < computed_.size(); ++index) {
    std::shared_ptr<const Tensor> tensor = computed_[index].lock();
    if (tensor == nullptr) {
      const std::optional<Tensor>& constant = graph_[graph_.outputs[index].value].constant;
      if (!constant && results.empty()) results = reference::run(graph_, {});
      computed_[index] = tensor = std::make_shared<const Tensor>(constant ? *constant : results[index]);
    }
    all.push_back(bytes_of(tensor));
  }
  return all;
}

}  // namespace fg::importer::onnx
