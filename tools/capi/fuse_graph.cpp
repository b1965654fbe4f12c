#include "fuse_graph.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "engine/host/failure.h"
#include "engine/stream.h"
#include "graph/limits.h"
#include "support/log.h"
#include "support/quote.h"
#include "support/wording.h"

namespace fg::capi {
namespace {

static_assert(FG_F64 - FG_BOOL == static_cast<int>(DType::F64), "fg_dtype lists DType in order");
static_assert(FG_LOG_DEBUG == static_cast<int>(log::Level::Debug), "fg_log_level lists log::Level in order");

/// The calling thread's last error message. It is not a `thread_local` string, because that would be
/// destroyed before the exit handlers run, and they may still call this library.
std::string& last_error() {
  static const pthread_key_t key = [] {
    pthread_key_t made = 0;
    pthread_key_create(&made, [](void* message) { delete static_cast<std::string*>(message); });
    return made;
  }();
  if (pthread_getspecific(key) == nullptr) pthread_setspecific(key, new std::string);
  return *static_cast<std::string*>(pthread_getspecific(key));
}

template <typename Action>
fg_status guarded(Action action) noexcept {
  try {
    action();
    return FG_OK;
  } catch (const std::exception& error) {
    engine::Failure failure = engine::describe_failure(engine::Interface::C, error);
    last_error() = std::move(failure.message);
    return failure.is_internal ? FG_INTERNAL_ERROR : FG_ERROR;
  }
}

template <typename T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail("{} is NULL", name);
  return pointer;
}

/// Tensors in C's form, with the names and shapes that they point to.
class TensorList {
 public:
  size_t size() const { return entries_.size(); }
  const fg_tensor* find(size_t index) const { return index < size() ? &entries_[index]->tensor : nullptr; }

  void add(std::string name, std::optional<DType> dtype, const std::optional<Shape>& shape,
           const void* data) {
    Entry& entry = *entries_.emplace_back(std::make_unique<Entry>());
    entry.name = std::move(name);
    entry.shape = shape.value_or(Shape());
    entry.tensor = {
        .name = entry.name.c_str(),
        .dtype = dtype ? static_cast<fg_dtype>(FG_BOOL + static_cast<int>(*dtype)) : FG_UNKNOWN_DTYPE,
        .rank = shape ? static_cast<int>(shape->size()) : -1,
        .shape = entry.shape.data(),
        .data = data};
  }

 private:
  struct Entry {
    std::string name;
    Shape shape;
    fg_tensor tensor{};
  };

  std::vector<std::unique_ptr<Entry>> entries_;
};

TensorList describe(std::span<const engine::Description> ports) {
  TensorList list;
  for (const auto& [name, dtype, extents] : ports) {
    std::optional<Shape> shape;
    if (extents) {
      shape.emplace();
      for (const engine::Extent& extent : *extents) shape->push_back(extent.size.value_or(-1));
    }
    list.add(name, dtype, shape, nullptr);
  }
  return list;
}

Tensor borrow(const fg_tensor& given) {
  if (given.dtype < FG_BOOL || given.dtype > FG_F64) fail("its dtype is not one of fg_dtype");
  if (given.rank < 0 || given.rank > kMaxRank) fail("its rank is {}, not 0 to {}", given.rank, kMaxRank);
  if (given.rank > 0) required(given.shape, "its shape");
  return engine::borrow_tensor(
      {static_cast<DType>(given.dtype - FG_BOOL), {given.shape, given.shape + given.rank}}, given.data);
}

engine::NamedTensors borrow(const fg_tensor* first, size_t count, const TensorList& ports) {
  const std::span inputs(count > 0 ? required(first, "inputs") : first, count);
  if (inputs.size() > ports.size()) {
    fail("the model takes {}, but is given {}", counted(ports.size(), "input"), inputs.size());
  }
  engine::NamedTensors tensors;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const std::string name = inputs[index].name != nullptr ? inputs[index].name : ports.find(index)->name;
    const Tensor tensor = in_context("input " + quote(name), [&] { return borrow(inputs[index]); });
    if (!tensors.emplace(name, tensor).second) fail("input {} is given twice", quote(name));
  }
  return tensors;
}

/// Kernels assume that what they write is apart from all else.
void require_apart(std::span<const fg_buffer> buffers, const engine::NamedTensors& inputs,
                   const TensorList& outputs) {
  std::vector<std::span<const std::byte>> others;
  for (const auto& [name, input] : inputs) others.push_back(input.bytes());
  for (size_t index = 0; index < buffers.size(); ++index) {
    if (buffers[index].data == nullptr) continue;
    const std::span buffer(static_cast<const std::byte*>(buffers[index].data), buffers[index].bytes);
    const auto overlaps = [&](std::span<const std::byte> other) {
      return std::less()(std::max(buffer.data(), other.data(), std::less()),
                         std::min(buffer.data() + buffer.size(), other.data() + other.size(), std::less()));
    };
    if (std::ranges::any_of(others, overlaps))
      fail("the buffer for output {} overlaps an input or another buffer", quote(outputs.find(index)->name));
    others.push_back(buffer);
  }
}

engine::MakeOutput into_buffers(std::span<const fg_buffer> buffers, const TensorList& outputs) {
  return [buffers, &outputs](size_t index, TensorType type) {
    const fg_buffer& buffer = buffers[index];
    if (buffer.data == nullptr) return Tensor(std::move(type));
    return in_context([&] { return "the buffer for output " + quote(outputs.find(index)->name); },
                      [&] {
                        if (std::cmp_less(buffer.bytes, type.bytes()))
                          fail("it has {} bytes, but {} takes {}", buffer.bytes, to_string(type),
                               type.bytes());
                        return engine::borrow_tensor(std::move(type), buffer.data);
                      });
  };
}

engine::SessionOptions session_options(const std::string& path, const fg_options& given, bool maps_files) {
  engine::SessionOptions options{.is_lazy = given.lazy != 0, .maps_files = maps_files};
  if (given.precision == FG_PRECISION_BF16) {
    options.precision = passes::Precision::Bf16;
  } else if (given.precision == FG_PRECISION_F32) {
    options.precision = passes::Precision::F32;
  } else if (given.precision == FG_PRECISION_INT8) {
    options.precision = passes::Precision::Int8;
    options.weights = engine::find_weight_format({}, "int8", path);
  } else if (given.precision != FG_PRECISION_DEFAULT) {
    fail("precision is not one of fg_precision");
  }
  if (given.threads != 0) options.threads = given.threads;
  if (given.max_shapes != 0) options.max_shapes = given.max_shapes;
  return options;
}

}  // namespace
}  // namespace fg::capi

using fg::capi::guarded;
using fg::capi::required;

struct fg_model {
  fg_model(const fg::engine::ModelFile& file, const fg_options* options, bool maps_files)
      : session(file, fg::capi::session_options(file.path, options != nullptr ? *options : fg_options{},
                                                maps_files)) {}

  fg::engine::Session session;
  fg::capi::TensorList inputs = fg::capi::describe(session.signature().inputs);
  fg::capi::TensorList outputs = fg::capi::describe(session.signature().outputs);
};

struct fg_stream {
  const fg_model* model;
  fg::engine::Stream stream;
};

struct fg_result {
  /// Adds the model's output of that index.
  void add(const fg_model& model, size_t index, fg::Tensor output) {
    outputs.add(model.outputs.find(index)->name, output.type().dtype, output.type().shape,
                output.bytes().data());
    owners.push_back(std::move(output));
  }

  std::vector<fg::Tensor> owners;
  fg::capi::TensorList outputs;
};

namespace {

fg_status load(const char* path, const fg_options* options, bool maps_files, fg_model** model) {
  return guarded([&] {
    *required(model, "model") = nullptr;
    *model = new fg_model({required(path, "path")}, options, maps_files);
  });
}

fg_result* result_of(const fg_model& model, std::vector<fg::Tensor> outputs) {
  auto made = std::make_unique<fg_result>();
  for (fg::Tensor& output : outputs) made->add(model, made->owners.size(), std::move(output));
  return made.release();
}

fg_status run(fg_model* model, const fg_tensor* inputs, size_t input_count, std::optional<int64_t> seed,
              fg_result** result) {
  return guarded([&] {
    *required(result, "result") = nullptr;
    required(model, "model");
    *result =
        result_of(*model, model->session.run(fg::capi::borrow(inputs, input_count, model->inputs), seed));
  });
}

}  // namespace

fg_status fg_load(const char* path, const fg_options* options, fg_model** model) {
  return load(path, options, /*maps_files=*/false, model);
}

fg_status fg_load_mapped(const char* path, const fg_options* options, fg_model** model) {
  return load(path, options, /*maps_files=*/true, model);
}

fg_status fg_load_bytes(const void* bytes, size_t size, const fg_options* options, fg_model** model) {
  return guarded([&] {
    *required(model, "model") = nullptr;
    const std::span contents(static_cast<const std::byte*>(required(bytes, "bytes")), size);
    *model = new fg_model(fg::engine::ModelFile::in_memory(contents), options, /*maps_files=*/false);
  });
}

void fg_free_model(fg_model* model) { delete model; }

size_t fg_input_count(const fg_model* model) { return model->inputs.size(); }

size_t fg_output_count(const fg_model* model) { return model->outputs.size(); }

const fg_tensor* fg_input(const fg_model* model, size_t index) { return model->inputs.find(index); }

const fg_tensor* fg_output(const fg_model* model, size_t index) { return model->outputs.find(index); }

const char* fg_metadata(const fg_model* model, const char* key) {
  const fg::Metadata::Entries& entries = model->session.metadata().custom;
  const auto found = entries.find(key);
  return found != entries.end() ? found->second.c_str() : nullptr;
}

fg_status fg_run(fg_model* model, const fg_tensor* inputs, size_t input_count, fg_result** result) {
  return run(model, inputs, input_count, std::nullopt, result);
}

fg_status fg_run_seeded(fg_model* model, const fg_tensor* inputs, size_t input_count, int64_t seed,
                        fg_result** result) {
  return run(model, inputs, input_count, seed, result);
}

fg_status fg_run_into(fg_model* model, const fg_tensor* inputs, size_t input_count, const fg_buffer* buffers,
                      size_t buffer_count, fg_result** result) {
  return guarded([&] {
    if (result != nullptr) *result = nullptr;
    if (buffer_count != required(model, "model")->outputs.size())
      fg::fail("the model has {}, but is given {}", fg::counted(model->outputs.size(), "output"),
               fg::counted(buffer_count, "buffer"));
    const std::span lent(required(buffers, "buffers"), buffer_count);
    fg::engine::NamedTensors tensors = fg::capi::borrow(inputs, input_count, model->inputs);
    fg::capi::require_apart(lent, tensors, model->outputs);
    std::vector<fg::Tensor> outputs =
        model->session.run(std::move(tensors), std::nullopt, {fg::capi::into_buffers(lent, model->outputs)});
    if (result != nullptr) *result = result_of(*model, std::move(outputs));
  });
}

const fg_tensor* fg_result_output(const fg_result* result, size_t index) {
  return result->outputs.find(index);
}

void fg_free_result(fg_result* result) { delete result; }

fg_status fg_open_stream(fg_model* model, const fg_carry* carry, size_t carry_count, fg_stream** stream) {
  return guarded([&] {
    *required(stream, "stream") = nullptr;
    std::optional<fg::engine::Carry> names;
    if (carry != nullptr) names.emplace();
    for (const auto& [output, input] :
         std::span(carry_count > 0 ? required(carry, "carry") : carry, carry_count)) {
      if (!names->emplace(required(output, "a carried output"), required(input, "a carried input")).second)
        fg::fail("output {} is carried twice", fg::quote(output));
    }
    *stream = new fg_stream{model, {required(model, "model")->session, names}};
  });
}

fg_status fg_run_stream(fg_stream* stream, const fg_tensor* inputs, size_t input_count, fg_result** result) {
  return guarded([&] {
    *required(result, "result") = nullptr;
    auto& [model, runner] = *required(stream, "stream");
    auto made = std::make_unique<fg_result>();
    for (fg::Tensor& output : runner.run(fg::capi::borrow(inputs, input_count, model->inputs)))
      made->add(*model, runner.returned()[made->owners.size()], std::move(output));
    *result = made.release();
  });
}

void fg_free_stream(fg_stream* stream) { delete stream; }

fg_status fg_set_log_level(fg_log_level level) {
  return guarded([&] {
    if (static_cast<unsigned>(level) > FG_LOG_DEBUG) fg::fail("level is not one of fg_log_level");
    fg::log::set_level(static_cast<fg::log::Level>(level));
  });
}

const char* fg_last_error() { return fg::capi::last_error().c_str(); }

const char* fg_version() { return FUSE_GRAPH_VERSION; }
