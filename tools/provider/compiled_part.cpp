#include "compiled_part.h"

#include <algorithm>

#include "import/onnx/model.h"
#include "serialize.h"

namespace fg::provider {
namespace {

std::vector<std::string> names_of(const std::vector<Ort::ConstValueInfo>& values) {
  std::vector<std::string> names;
  for (const Ort::ConstValueInfo& value : values) names.push_back(value.GetName());
  return names;
}

std::vector<const char*> pointers_to(const std::vector<std::string>& names) {
  std::vector<const char*> pointers;
  for (const std::string& name : names) pointers.push_back(name.c_str());
  return pointers;
}

/// ONNX Runtime frees its own weights once all the parts are compiled.
Graph with_own_weights(Graph tensors) {
  for (Value& value : tensors.values) value.constant = engine::deep_copy(value.constant.value());
  return tensors;
}

Tensor borrow(const Ort::ConstValue& value) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  const DType dtype =
      importer::onnx::supported(importer::onnx::decode_dtype(info.GetElementType()), "an input");
  return engine::borrow_tensor({dtype, info.GetShape()}, value.GetTensorRawData());
}

}  // namespace

CompiledPart::CompiledPart(Ort::ConstGraph part, Ort::ConstNode fused, const engine::SessionOptions& options,
                           Ort::Logger logger)
    : inputs_(names_of(fused.GetInputs())),
      outputs_(names_of(fused.GetOutputs())),
      logger_(logger),
      tensors_(with_own_weights(serialize(part))) {
  try {
    session_.emplace(fused.GetName(), Model{.source = EmbeddedSource{*tensors_}}, options);
  } catch (const Error& error) {
    hand_back(error.what());
    return;
  }
  for (const engine::Description& output : session_->signature().outputs)
    output_places_.push_back(std::ranges::find(outputs_, output.name) - outputs_.begin());
  if (session_->is_final()) tensors_.reset();
}

void CompiledPart::run(const Ort::KernelContext& context) {
  if (is_handed_back_) return run_handed_back(context);
  try {
    run_compiled(session_.value(), context);
  } catch (const Error& error) {
    if (!tensors_) throw;
    // If the inputs are at fault, this throws too, and the next run is ours again.
    run_handed_back(context);
    hand_back(error.what());
  }
}

void CompiledPart::run_compiled(engine::Session& session, const Ort::KernelContext& context) {
  engine::NamedTensors inputs;
  for (size_t index = 0; index < inputs_.size(); ++index)
    inputs.emplace(inputs_[index], borrow(context.GetInput(index)));
  const auto make_output = [&](size_t index, TensorType type) {
    void* data = context.GetOutput(output_places_[index], type.shape).GetTensorMutableRawData();
    return engine::borrow_tensor(std::move(type), data);
  };
  const auto lend_threads = [&](int calls, std::function<void()> task) {
    context.ParallelFor(
        [](void* erased, size_t /*call*/) { (*static_cast<std::function<void()>*>(erased))(); }, calls,
        /*num_batch=*/calls, &task);
  };
  session.run(std::move(inputs), std::nullopt, {make_output, lend_threads});
}

void CompiledPart::run_handed_back(const Ort::KernelContext& context) {
  if (const std::scoped_lock opening(opening_); fallback_ == nullptr) {
    // This is a reference to the process's one environment, which the host has made.
    environment_ = Ort::Env();
    Ort::SessionOptions options;
    // The host's threads are idle meanwhile, and these must be idle afterwards.
    options.AddConfigEntry("session.force_spinning_stop", "1");
    const std::string model = whole_model(tensors_.value());
    fallback_ = Ort::Session(environment_, model.data(), model.size(), options);
  }
  std::vector<const OrtValue*> inputs;
  while (inputs.size() < inputs_.size()) inputs.push_back(context.GetInput(inputs.size()));
  std::vector<Ort::Value> outputs(outputs_.size());
  Ort::ThrowOnError(Ort::GetApi().Run(fallback_, nullptr, pointers_to(inputs_).data(), inputs.data(),
                                      inputs.size(), pointers_to(outputs_).data(), outputs.size(),
                                      reinterpret_cast<OrtValue**>(outputs.data())));
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Ort::Value& output = outputs[index];
    void* data =
        context.GetOutput(index, output.GetTensorTypeAndShapeInfo().GetShape()).GetTensorMutableRawData();
    std::copy_n(static_cast<const std::byte*>(output.GetTensorRawData()), output.GetTensorSizeInBytes(),
                static_cast<std::byte*>(data));
  }
}

void CompiledPart::hand_back(const std::string& cause) {
  if (is_handed_back_.exchange(true)) return;
  const std::string message = "fuse-graph hands a part of the model back to ONNX Runtime: " + cause;
  ORT_CXX_LOG_NOEXCEPT(logger_, ORT_LOGGING_LEVEL_WARNING, message.c_str());
}

}  // namespace fg::provider
