// The module fuse_graph._native, which exposes the engine through plain Python types. The package's public
// classes are written in Python on top of it.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "engine/host/failure.h"
#include "engine/host/hosted_work.h"
#include "engine/jobs.h"
#include "engine/stream.h"
#include "inspect/check_file.h"
#include "inspect/explain.h"
#include "inspect/json.h"
#include "runtime/cpu_count.h"
#include "support/log.h"
#include "support/quote.h"
#include "support/wording.h"
#include "without_gil.h"

namespace nb = nanobind;

namespace fg::python {
namespace {

using Array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Arrays = std::map<std::string, Array>;
using Shapes = std::map<std::string, Shape>;
using Dims = std::map<std::string, int64_t>;
using Precision = std::optional<std::string>;
using Weights = std::optional<std::string>;

/// A path may hold any bytes.
std::string path_of(const nb::bytes& path) { return {path.c_str(), path.size()}; }

nb::dlpack::dtype dlpack_of(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const Code code = dtype == DType::Bool       ? Code::Bool
                    : dtype == DType::BF16     ? Code::Bfloat
                    : is_float(dtype)          ? Code::Float
                    : is_signed_integer(dtype) ? Code::Int
                                               : Code::UInt;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

Tensor borrow(const Array& array) {
  for (int number = 0; number <= static_cast<int>(DType::F64); ++number) {
    const auto dtype = static_cast<DType>(number);
    if (dlpack_of(dtype) != array.dtype()) continue;
    return engine::borrow_tensor({dtype, {array.shape_ptr(), array.shape_ptr() + array.ndim()}},
                                 array.data());
  }
  fail("its dtype is not supported");
}

engine::NamedTensors borrow(const Arrays& arrays) {
  engine::NamedTensors tensors;
  for (const auto& entry : arrays) {
    tensors.emplace(entry.first, in_context([&] { return "input " + quote(entry.first); },
                                            [&] { return borrow(entry.second); }));
  }
  return tensors;
}

/// Takes over the bytes of a tensor that nothing else shares. NumPy has no bfloat16.
nb::object to_numpy(Tensor tensor) {
  if (tensor.type().dtype == DType::BF16) {
    tensor = Tensor::from_doubles({DType::F32, tensor.type().shape}, tensor.to_doubles());
  }
  auto* owned = new Tensor(std::move(tensor));
  const nb::capsule owner(owned, [](void* pointer) noexcept { delete static_cast<Tensor*>(pointer); });
  const std::vector<size_t> shape(owned->type().shape.begin(), owned->type().shape.end());
  return nb::cast(nb::ndarray<nb::numpy>(owned->writable().data(), shape.size(), shape.data(), owner, nullptr,
                                         dlpack_of(owned->type().dtype)));
}

/// Runs a job with the GIL released, and guarded against fork and exit. A Session guards its own work.
template <typename Action>
auto as_job(Action action) {
  decltype(action()) result;
  without_gil([&] { engine::do_hosted_work([&] { result = action(); }); });
  return result;
}

engine::CompileOptions compile_options(const std::string& cpu, const Precision& precision) {
  engine::CompileOptions options{.machine = jit::find_machine(cpu)};
  options.ask_for(engine::find_precision(precision));
  return options;
}

/// Raises fuse_graph.Error, with Python's names for the options, for anything that the user can fix. Other
/// exceptions pass on to the translators that were registered earlier.
void raise_error(const std::exception_ptr& thrown, void* error_class) {
  const auto raise = [&](const std::exception& error) {
    PyErr_SetString(static_cast<PyObject*>(error_class),
                    engine::describe_failure(engine::Interface::Python, error).message.c_str());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    raise(error);
  } catch (const std::system_error& error) {
    raise(error);
  }
}

nb::list describe(std::span<const engine::Description> ports) {
  nb::list descriptions;
  for (const auto& [name, dtype, extents] : ports) {
    nb::list shape;
    for (const auto& [size, symbol] : extents.value_or(std::vector<engine::Extent>())) {
      shape.append(symbol.empty() || size ? nb::cast(size) : nb::cast(symbol));
    }
    descriptions.append(nb::make_tuple(name,
                                       dtype ? std::optional(std::string(name_of(*dtype))) : std::nullopt,
                                       extents ? nb::object(nb::tuple(shape)) : nb::none()));
  }
  return descriptions;
}

void open_session(engine::Session* storage, const nb::bytes& path, const Shapes& shapes, const Dims& dims,
                  std::optional<int> threads, int max_shapes, bool is_lazy, const Precision& precision,
                  bool maps_files, const Weights& weights) {
  const std::string file = path_of(path);
  without_gil([&] {
    new (storage)
        engine::Session(file, {shapes, dims, threads, max_shapes, is_lazy, engine::find_precision(precision),
                               maps_files, engine::find_weight_format(weights, precision, file)});
  });
}

/// For a session or a stream.
template <typename Runner>
nb::list run(Runner& runner, const Arrays& arrays, std::optional<int64_t> seed) {
  engine::NamedTensors inputs = borrow(arrays);
  std::vector<Tensor> results;
  without_gil([&] { results = runner.run(std::move(inputs), seed); });
  nb::list outputs;
  for (Tensor& result : results) outputs.append(to_numpy(std::move(result)));
  return outputs;
}

nb::list state_of(engine::Stream& stream) {
  nb::list entries;
  for (auto& [name, tensor] : stream.state())
    entries.append(nb::make_tuple(name, to_numpy(std::move(tensor))));
  return entries;
}

nb::list optimize(const nb::bytes& path, const nb::bytes& output, const Shapes& shapes,
                  const engine::SizeLists& dims,
                  const std::map<std::string, std::pair<int64_t, int64_t>>& ranges,
                  const DataSizes& data_sizes, const std::vector<std::string>& outputs,
                  const std::string& cpu, const Precision& precision, const Weights& weights) {
  const std::string from = path_of(path);
  const std::string to = path_of(output);
  engine::LoadOptions loading{.shapes = shapes,
                              .dims = dims,
                              .outputs = outputs,
                              .weights = engine::find_weight_format(weights, precision, from)};
  for (const auto& [name, range] : ranges) loading.ranges[name] = {range.first, range.second};
  if (!data_sizes.empty()) loading.data_sizes = data_sizes;
  nb::list summaries;
  for (const engine::Optimized& one :
       as_job([&] { return engine::optimize_file(from, loading, compile_options(cpu, precision), to); })) {
    summaries.append(nb::make_tuple(one.before.commands, one.after.commands, one.before.traffic_bytes,
                                    one.after.traffic_bytes, one.arena_bytes));
  }
  return summaries;
}

nb::tuple check(const nb::bytes& path, const nb::bytes& against, const Shapes& shapes,
                const engine::SizeLists& dims, const Arrays& inputs, const Precision& precision,
                const Weights& weights) {
  const inspect::CheckJob job{
      .path = path_of(path),
      .against = path_of(against),
      .loading = {.shapes = shapes,
                  .dims = dims,
                  .weights = engine::find_weight_format(weights, precision, path_of(path))},
      .inputs = borrow(inputs),
      .compiling = compile_options("native", precision),
      .threads = runtime::available_cpus()};
  const inspect::Checked checked = as_job([&] { return inspect::check_file(job); });
  return nb::make_tuple(checked.verdict == inspect::Verdict::Passed,
                        checked.verdict == inspect::Verdict::Inconclusive,
                        engine::in_terms_of(engine::Interface::Python, checked.text));
}

std::vector<std::string> explain(const nb::bytes& path, const std::vector<std::string>& nodes,
                                 const Shapes& shapes, const engine::SizeLists& dims) {
  const std::string file = path_of(path);
  return as_job([&] {
    const Program program = engine::load_program(file, {.shapes = shapes, .dims = dims}, {});
    const inspect::Explanation explanation = inspect::explain(program, nodes);
    return std::vector{to_text(explanation, program), to_json(explanation, program)};
  });
}

void set_log_level(const std::string& name) {
  const std::map<std::string, log::Level> levels = {{"quiet", log::Level::Quiet},
                                                    {"warning", log::Level::Warning},
                                                    {"info", log::Level::Info},
                                                    {"debug", log::Level::Debug}};
  if (!levels.contains(name)) fail("unknown log level {}: give quiet, warning, info or debug", quote(name));
  log::set_level(levels.at(name));
}

}  // namespace
}  // namespace fg::python

NB_MODULE(_native, module) {
  using fg::engine::Session;
  using fg::engine::Stream;
  namespace python = fg::python;

  const nb::exception<fg::Error> error(module, "Error");
  const nb::exception<fg::InternalError> internal_error(module, "InternalError", PyExc_RuntimeError);
  nb::register_exception_translator(python::raise_error, error.ptr());
  // A daemon thread may still hold a model when the interpreter ends.
  nb::set_leak_warnings(false);
  module.attr("version") = FUSE_GRAPH_VERSION;
  nb::class_<Session>(module, "Session")
      .def("__init__", python::open_session, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none())
      .def("inputs", [](const Session& session) { return python::describe(session.signature().inputs); })
      .def("outputs", [](const Session& session) { return python::describe(session.signature().outputs); })
      .def("run", python::run<Session>, nb::arg(), nb::arg().none());
  nb::class_<Stream>(module, "Stream")
      .def(nb::init<Session&, std::optional<fg::engine::Carry>>(), nb::arg(), nb::arg().none(),
           nb::keep_alive<1, 2>())
      .def("returned", &Stream::returned)
      .def("run", python::run<Stream>, nb::arg(), nb::arg().none())
      .def("state", python::state_of);
  module.def("optimize", python::optimize, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none());
  module.def("check", python::check, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg().none());
  module.def("explain", python::explain);
  module.def("set_log_level", python::set_log_level);
}
