#include <fmt/format.h>

#include "export/parts.h"
#include "graph/open_sizes.h"
#include "jit/c/syntax.h"

namespace fg::exporter {
namespace {

namespace c = jit::c;

constexpr std::string_view kHeader = R"(#ifndef FUSE_GRAPH_EXPORTED_$name_H
#define FUSE_GRAPH_EXPORTED_$name_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Tensors are dense and row-major. A bool is one byte, 0 or 1. An f16 or bf16 is its bits in a uint16_t.
$ports
typedef struct $name_tensor {
  const char* name;
  const char* dtype;
  size_t rank;
  const int64_t* shape;
  size_t bytes;
} $name_tensor;

// These give NULL past the last input or output.
const $name_tensor* $name_input(size_t index);
const $name_tensor* $name_output(size_t index);

typedef struct $name_model $name_model;

// $name_open and $name_run give NULL on success, and otherwise a message that is never freed.

// With 0 threads, a library takes the CPUs available. C source always runs on the caller's thread alone.
const char* $name_open(int threads, $name_model** model);

$run
// Does nothing with NULL.
void $name_close($name_model* model);

#ifdef __cplusplus
}
#endif

#endif
)";

constexpr std::string_view kFunctions = R"(
static const $name_tensor input_ports[] = {$inputs
    {NULL, NULL, 0, NULL, 0}};
static const $name_tensor output_ports[] = {$outputs
    {NULL, NULL, 0, NULL, 0}};

static const $name_tensor* find_port(const $name_tensor* ports, size_t count, size_t index) {
  return index < count ? ports + index : NULL;
}

static int lacks_address(const $name_tensor* ports, const void* const* addresses) {
  for (size_t index = 0; ports[index].name != NULL; ++index) {
    if (addresses == NULL || (addresses[index] == NULL && ports[index].bytes > 0)) return 1;
  }
  return 0;
}

const $name_tensor* $name_input(size_t index) { return find_port(input_ports, $NAME_INPUTS, index); }
const $name_tensor* $name_output(size_t index) { return find_port(output_ports, $NAME_OUTPUTS, index); }

const char* $name_open(int threads, $name_model** model) {
  if (model == NULL) return "the place for the model is NULL";
  *model = NULL;
  if (threads < 0 || threads > 1024) return "the number of threads must be from 0 to 1024";
  return start(threads, model);
}

static const char* run_checked(const $name_model* model, const void* const* inputs, void* const* outputs,
                               const struct fg_sizes* sizes) {
  if (model == NULL) return "the model is not open";
  if (lacks_address(input_ports, inputs)) return "an input is NULL";
  if (lacks_address(output_ports, (const void* const*)outputs)) return "an output is NULL";
  return execute(model, inputs, outputs, sizes);
}
$run
void $name_close($name_model* model) { finish(model); }
)";

constexpr std::string_view kRunDeclaration =
    R"(// Takes the address of each input and each output, in order. No output may overlap another tensor.
// Any number of threads may run one model at once.
const char* $name_run(const $name_model* model, const void* const* inputs, void* const* outputs);
)";

constexpr std::string_view kRun = R"(
const char* $name_run(const $name_model* model, const void* const* inputs, void* const* outputs) {
  const struct fg_sizes sizes = {NULL, NULL, NULL, NULL, NULL, NULL, NULL};
  return run_checked(model, inputs, outputs, &sizes);
}
)";

/// `role` is the start of the macros' names, such as "NET_INPUT".
std::string port_macros(const Graph& graph, std::span<const Port> ports, const std::string& role) {
  std::string text = fmt::format("\n#define {}S {}\n", role, ports.size());
  for (size_t index = 0; index < ports.size(); ++index) {
    const TensorType& type = graph.type(ports[index].value);
    text += fmt::format("// {}: {}\n#define {}_{}_ELEMENTS {}\n", c::quoted(ports[index].name),
                        to_string(type), role, index, type.elements());
  }
  return text;
}

std::string port_rows(const Graph& graph, std::span<const Port> ports) {
  std::string text;
  for (const Port& port : ports) {
    const TensorType& type = graph.type(port.value);
    std::vector<std::string> sizes;
    for (const int64_t size : type.shape) sizes.push_back(std::to_string(size));
    text += fmt::format("\n    {{{}, \"{}\", {}, {}, {}}},", c::string_constant(port.name),
                        name_of(type.dtype), type.rank(), c::array_constant("int64_t", sizes), type.bytes());
  }
  return text;
}

}  // namespace

std::string header_text(const Graph& graph, const std::string& prefix) {
  const std::string ports = port_macros(graph, graph.inputs, c::upper_case(prefix) + "_INPUT") +
                            port_macros(graph, graph.outputs, c::upper_case(prefix) + "_OUTPUT");
  return std::string(kExportMark) +
         c::filled(kHeader, {{"$name", prefix},
                             {"$ports", ports},
                             {"$run", is_open(graph) ? sized_declarations(graph, prefix)
                                                     : c::filled(kRunDeclaration, {{"$name", prefix}})}});
}

std::vector<std::string> public_names(const Graph& graph, const std::string& prefix) {
  std::vector names{prefix + "_input", prefix + "_output", prefix + "_open", prefix + "_close",
                    prefix + (is_open(graph) ? "_run_sized" : "_run")};
  if (is_open(graph)) names.push_back(prefix + "_output_shapes");
  return names;
}

std::string public_functions(const Program& program, const std::string& prefix) {
  const Graph& graph = program.graph;
  return c::filled(kFunctions, {{"$name", prefix},
                                {"$NAME", c::upper_case(prefix)},
                                {"$run", is_open(graph) ? sized_functions(program, prefix)
                                                        : c::filled(kRun, {{"$name", prefix}})},
                                {"$inputs", port_rows(graph, graph.inputs)},
                                {"$outputs", port_rows(graph, graph.outputs)}});
}

}  // namespace fg::exporter
