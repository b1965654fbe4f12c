// One group of nodes, which ONNX Runtime runs as a single node.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <atomic>
#include <mutex>

#include "engine/session.h"

namespace fg::provider {

/// The importer can refuse some nodes only once it knows their sizes, by which time ONNX Runtime has given
/// them up. Such a part runs in a session of ONNX Runtime's own from then on, so that every model works.
class CompiledPart {
 public:
  CompiledPart(Ort::ConstGraph part, Ort::ConstNode fused, const engine::SessionOptions& options,
               Ort::Logger logger);

  /// Any number of threads may call it at once.
  void run(const Ort::KernelContext& context);

 private:
  void run_compiled(engine::Session& session, const Ort::KernelContext& context);
  void run_handed_back(const Ort::KernelContext& context);
  void hand_back(const std::string& cause);

  /// In the order of the fused node.
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
  Ort::Logger logger_;
  /// The ONNX model. It is dropped if the session has compiled all that it will need.
  std::optional<Graph> tensors_;
  std::optional<engine::Session> session_;
  /// For each of the session's outputs, its place among the fused node's.
  std::vector<size_t> output_places_;

  std::atomic<bool> is_handed_back_ = false;
  std::mutex opening_;
  Ort::Env environment_{nullptr};
  Ort::Session fallback_{nullptr};
};

}  // namespace fg::provider
