// The module fuse_graph._native, which exposes the engine through plain Python types. The package's public
// classes are written in Python on top of it.
#include <array>
#include <bit>
#include <tuple>

#include "engine/host/failure.h"
#include "engine/host/hosted_work.h"
#include "engine/jobs.h"
#include "engine/stream.h"
#include "export/export.h"
#include "graph/file/binary.h"
#include "inspect/check_file.h"
#include "inspect/explain.h"
#include "inspect/json.h"
#include "inspect/report/report.h"
#include "options.h"
#include "support/log.h"
#include "support/quote.h"
#include "without_gil.h"

namespace fg::python {

template <>
struct Convert<engine::Extent> {
  static Object to(const engine::Extent& extent) {
    return extent.symbol.empty() || extent.size ? to_python(extent.size) : to_python(extent.symbol);
  }
};

template <>
struct Convert<engine::Description> {
  static Object to(const engine::Description& port) {
    const auto& [name, dtype, shape] = port;
    return tuple_of(name, dtype ? std::optional(numpy_code(*dtype)) : std::nullopt, shape);
  }
};

template <>
struct Convert<engine::Optimized> {
  static Object to(const engine::Optimized& one) {
    return tuple_of(one.before.commands, one.after.commands, one.before.traffic_bytes,
                    one.after.traffic_bytes, one.arena_bytes);
  }
};

namespace {

using Session = std::shared_ptr<engine::Session>;

struct OpenStream {
  OpenStream(Session opened, const std::optional<engine::Carry>& carry)
      : session(std::move(opened)), stream(*session, carry) {}

  Session session;
  engine::Stream stream;
};
using Stream = std::shared_ptr<OpenStream>;

template <typename Action>
auto released(Action action) {
  decltype(action()) result;
  without_gil([&] { result = action(); });
  return result;
}

/// Runs a job with the GIL released, and guarded against fork and exit. A session guards its own work.
template <typename Action>
auto as_job(Action action) {
  decltype(action()) result;
  without_gil([&] { engine::do_hosted_work([&] { result = action(); }); });
  return result;
}

Session open(const engine::ModelFile& file, const Options& options) {
  const engine::SessionOptions chosen = options.for_session(file.path);
  return released([&] { return std::make_shared<engine::Session>(file, chosen); });
}

Session open_path(const std::string& path, const Options& options) { return open({path}, options); }

Session open_bytes(const Buffer& contents, const Options& options) {
  return open(engine::ModelFile::in_memory(contents.bytes()), options);
}

Object describe(const Session& session) {
  const auto& [inputs, outputs] = session->signature();
  return tuple_of(inputs, outputs, session->metadata().custom, session->metadata().about,
                  session->is_final());
}

Object snapshot(const Session& session) {
  const std::string contents = as_job([&] {
    std::string bytes;
    file::write_binary(session->snapshot(), [&](std::span<const std::byte> piece) {
      bytes.append(reinterpret_cast<const char*>(piece.data()), piece.size());
    });
    return bytes;
  });
  return owned(PyBytes_FromStringAndSize(contents.data(), std::ssize(contents)));
}

std::vector<Tensor> run(const Session& session, const Arrays& arrays, std::optional<int64_t> seed) {
  return released([&] { return session->run(borrow(arrays), seed); });
}

std::string profile(const Session& session, const Arrays& arrays, std::optional<int> runs) {
  return released([&] {
    const engine::NamedTensors inputs = session->converted(borrow(arrays));
    std::string report;
    session->run_with(inputs, {}, [&](const auto& executable, int64_t /*seed*/) {
      const Program& program = executable->program();
      const inspect::BenchOptions timing{.runs = runs, .profile = true};
      report =
          to_json(inspect::bench(*executable, engine::bind_inputs(program.graph, inputs), timing), program);
      return std::vector<Tensor>();
    });
    return report;
  });
}

Object open_stream(const Session& session, const std::optional<engine::Carry>& carry) {
  const Stream opened = std::make_shared<OpenStream>(session, carry);
  return tuple_of(opened, opened->stream.returned());
}

std::vector<Tensor> run_stream(const Stream& opened, const Arrays& arrays, std::optional<int64_t> seed) {
  return released([&] { return opened->stream.run(borrow(arrays), seed); });
}

engine::NamedTensors stream_state(const Stream& opened) { return opened->stream.state(); }

std::vector<engine::Optimized> optimize(const std::string& path, const std::string& output,
                                        const Options& options) {
  return as_job([&, loading = options.loading(path), compiling = options.compiling(),
                 tunes = options.get<bool>("tune")] {
    return engine::optimize_file(path, loading, compiling, output, tunes);
  });
}

Object check(const std::string& path, const std::string& against, const Options& options) {
  const engine::CompileOptions compiling = options.compiling();
  const inspect::CheckJob job{path,      against,          options.loading(path), options.inputs(),
                              compiling, compiling.threads};
  const inspect::Checked checked = as_job([&] { return inspect::check_file(job); });
  return tuple_of(checked.verdict == inspect::Verdict::Passed,
                  checked.verdict == inspect::Verdict::Inconclusive,
                  engine::in_terms_of(engine::Interface::Python, checked.text));
}

std::vector<std::string> explain(const std::string& path, const std::vector<std::string>& nodes,
                                 const Options& options) {
  return as_job([&, loading = options.loading(path)] {
    const Program program = engine::load_program(path, loading, {});
    const inspect::Explanation explanation = inspect::explain(program, nodes);
    return std::vector{to_text(explanation, program), to_json(explanation, program)};
  });
}

void report(const std::string& path, const std::string& output, const Options& options) {
  const inspect::BenchJob job{.path = path,
                              .loading = options.loading(path),
                              .inputs = options.inputs(),
                              .compiling = options.compiling(),
                              .output = output};
  without_gil([&] { engine::do_hosted_work([&] { inspect::write_report(job); }); });
}

void export_model(const std::string& path, const std::string& output, const Options& options) {
  as_job([&, loading = options.loading(path), compiling = options.compiling()] {
    return exporter::export_file(path, loading, compiling, output);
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

// These live as long as the process.
PyObject* error_class = nullptr;
PyObject* internal_error_class = nullptr;

/// Gives the action's result to Python, or else raises. Messages use Python's names for the options.
template <typename Action>
PyObject* guarded(Action action) noexcept {
  try {
    return action().release();
  } catch (const PythonError&) {
    return nullptr;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  } catch (const std::exception& error) {
    const auto [message, is_internal] = engine::describe_failure(engine::Interface::Python, error);
    return PyErr_Format(is_internal ? internal_error_class : error_class, "%s", message.c_str());
  }
}

template <typename Result, typename... Parameters>
Object call(Result (*function)(Parameters...), PyObject* const* arguments, Py_ssize_t count) {
  ensure(count == sizeof...(Parameters), "a native function is given all its arguments");
  // Braces convert the arguments in order.
  std::tuple<std::decay_t<Parameters>...> values{from_python<std::decay_t<Parameters>>(*arguments++)...};
  if constexpr (std::is_void_v<Result>) {
    std::apply(function, values);
    return owned(Py_NewRef(Py_None));
  } else {
    return to_python(std::apply(function, values));
  }
}

template <auto function>
PyMethodDef method(const char* name) {
  const auto entry = +[](PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
    return guarded([&] { return call(function, arguments, count); });
  };
  return {name, std::bit_cast<PyCFunction>(entry), METH_FASTCALL};
}

Object make_module() {
  static auto methods = std::to_array<PyMethodDef>({
      method<open_path>("open_path"),
      method<open_bytes>("open_bytes"),
      method<describe>("describe"),
      method<snapshot>("snapshot"),
      method<run>("run"),
      method<profile>("profile"),
      method<open_stream>("open_stream"),
      method<run_stream>("run_stream"),
      method<stream_state>("stream_state"),
      method<optimize>("optimize"),
      method<check>("check"),
      method<explain>("explain"),
      method<report>("report"),
      method<export_model>("export"),
      method<set_log_level>("set_log_level"),
      {},
  });
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "fuse_graph._native", nullptr, -1, methods.data()};
  import_numpy();
  error_class = owned(PyErr_NewException("fuse_graph.Error", nullptr, nullptr)).release();
  internal_error_class =
      owned(PyErr_NewException("fuse_graph.InternalError", PyExc_RuntimeError, nullptr)).release();
  Object module = owned(PyModule_Create(&definition));
  if (PyModule_AddObjectRef(module.get(), "Error", error_class) != 0 ||
      PyModule_AddObjectRef(module.get(), "InternalError", internal_error_class) != 0 ||
      PyModule_AddStringConstant(module.get(), "version", FUSE_GRAPH_VERSION) != 0)
    throw PythonError();
  return module;
}

}  // namespace
}  // namespace fg::python

// Python derives this name from the module's.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
PyMODINIT_FUNC PyInit__native() { return fg::python::guarded(fg::python::make_module); }
