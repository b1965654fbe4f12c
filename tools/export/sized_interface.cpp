// The functions that exported code has if its sizes are open.
#include <fmt/format.h>

#include "export/parts.h"
#include "graph/limits.h"
#include "graph/open_sizes.h"
#include "jit/c/syntax.h"
#include "support/quote.h"

namespace fg::exporter {
namespace {

namespace c = jit::c;

constexpr std::string_view kDeclarations =
    R"(// The sizes of this model are open, so the shapes and counts above are the largest that it takes.
$symbols
// Takes the shape of each input, in order, and writes the shape of each output. Each has room for its rank.
// For a size that comes from the data, it writes the most that this can be.
const char* $name_output_shapes(const int64_t* const* input_shapes, int64_t* const* output_shapes);

// Takes the shape and the address of each input, and the address of each output, in order. Each tensor is dense in
// its true shape. No output may overlap another tensor. The true shapes of the outputs are written to
// `output_shapes`, unless that is NULL. Random operators give the same numbers for the same seed. Any number of
// threads may run one model at once.
const char* $name_run_sized(const $name_model* model, const int64_t* const* input_shapes, const void* const* inputs,
                            void* const* outputs, int64_t* const* output_shapes, uint64_t seed);
)";

constexpr std::string_view kFunctions = R"($helpers
static int lacks_shape(const $name_tensor* ports, const int64_t* const* shapes) {
  for (size_t index = 0; ports[index].name != NULL; ++index) {
    if (shapes == NULL || (shapes[index] == NULL && ports[index].rank > 0)) return 1;
  }
  return 0;
}

static const char* find_symbols(const int64_t* const* shapes, uint64_t seed, int64_t* symbols) {
  (void)seed;
  if (lacks_shape(input_ports, shapes)) return "a shape is NULL";$checks
  return NULL;
}

static const char* check_sizes(const struct fg_sizes* sizes, size_t number) {
  const int64_t* symbols = sizes->symbols;
  (void)symbols, (void)number;$later_checks
  return NULL;
}

static void find_outputs(const struct fg_sizes* sizes) {
  const int64_t* symbols = sizes->symbols;
  int64_t* const* shapes = sizes->output_shapes;
  (void)symbols, (void)shapes;$outputs
}

const char* $name_output_shapes(const int64_t* const* input_shapes, int64_t* const* shapes) {
  int64_t symbols[$count];
  const char* error = find_symbols(input_shapes, 0, symbols);
  if (error != NULL) return error;
  if (lacks_shape(output_ports, (const int64_t* const*)shapes)) return "a shape is NULL";$bounds
  return NULL;
}

const char* $name_run_sized(const $name_model* model, const int64_t* const* input_shapes, const void* const* inputs,
                            void* const* outputs, int64_t* const* output_shapes, uint64_t seed) {
  int64_t symbols[$count];
  const char* error = find_symbols(input_shapes, seed, symbols);
  if (error != NULL) return error;
  int64_t* const rooms[] = {$rooms};
  if (output_shapes == NULL) output_shapes = rooms;
  if (lacks_shape(output_ports, (const int64_t* const*)output_shapes)) return "a shape is NULL";
  const struct fg_sizes sizes = {symbols, input_shapes, output_shapes, check_sizes, find_outputs, NULL, NULL};
  return run_checked(model, inputs, outputs, &sizes);
}
)";

std::string expression(const Size& size) { return c::size_expression(size, "symbols"); }

std::string refusal(const std::string& test, const std::string& message) {
  return fmt::format("\n  if ({}) return {};", test, c::string_constant(message));
}

/// The least size that a condition on the symbol alone leaves it.
int64_t lowest(const Graph& graph, size_t symbol) {
  int64_t low = graph.symbols[symbol].least;
  for (const Size& condition : graph.conditions)
    low = std::max(low, (Size::symbol(symbol) - condition).as_constant().value_or(low));
  return low;
}

/// Statements that refuse symbols which fail the check. Each of their tests starts with `when`.
std::string refusals(const Graph& graph, const SizeCheck& check, const std::string& when) {
  std::string text;
  if (check.symbol) {
    const Symbol& symbol = graph.symbols[*check.symbol];
    text += refusal(fmt::format("{0}(symbols[{1}] < {2} || symbols[{1}] > {3})", when, *check.symbol,
                                expression(symbol.least), expression(symbol.capacity)),
                    fmt::format("the size {0}, which comes from the data, is not from {1} to {2}; export the "
                                "model with --data-size {0}=N",
                                quote(symbol.name), symbol.least, symbol.capacity));
  }
  for (const Size& condition : check.conditions) {
    std::vector<std::string> names;
    for (const size_t symbol : condition.symbols())
      names.push_back(fmt::format("s{} is {}", symbol, quote(graph.symbols[symbol].name)));
    text += refusal(
        when + expression(condition) + " < 0",
        fmt::format("the model needs {} >= 0, where {}", to_string(condition), fmt::join(names, " and ")));
  }
  return text;
}

/// Statements that read the symbols from the shapes, and refuse shapes that the graph does not take.
std::string shape_checks(const Graph& graph) {
  std::string reads;
  std::string comparisons;
  std::vector<bool> is_read(graph.symbols.size());
  for (size_t input = 0; input < graph.inputs.size(); ++input) {
    const std::vector<Size> sizes = sizes_of(graph, graph.inputs[input]);
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const std::string given = fmt::format("shapes[{}][{}]", input, axis);
      const std::string subject = fmt::format("axis {} of input {}", axis, quote(graph.inputs[input].name));
      const std::optional<size_t> symbol = sizes[axis].as_symbol();
      if (!symbol || is_read[*symbol]) {
        const std::string wanted =
            symbol ? "the size " + quote(graph.symbols[*symbol].name) : to_string(sizes[axis]);
        comparisons +=
            refusal(given + " != " + expression(sizes[axis]), fmt::format("{} must be {}", subject, wanted));
        continue;
      }
      is_read[*symbol] = true;
      const auto& [name, capacity, example, kind, least] = graph.symbols[*symbol];
      const int64_t low = lowest(graph, *symbol);
      reads += refusal(fmt::format("{0} < {1} || {0} > {2}", given, low, capacity),
                       fmt::format("the size {}, which is {}, must be from {} to {}", quote(name), subject,
                                   low, capacity));
      reads += fmt::format("\n  symbols[{}] = {};", *symbol, given);
    }
  }
  for (size_t index = 0; index < graph.symbols.size(); ++index) {
    const Symbol& symbol = graph.symbols[index];
    if (symbol.kind == Symbol::Kind::Measured)
      reads += fmt::format("\n  symbols[{}] = {};", index, expression(symbol.least));
    if (symbol.kind == Symbol::Kind::Seed)
      reads += fmt::format("\n  symbols[{}] = size_min((int64_t)(seed & {}), {});", index, kMaxSeed,
                           symbol.capacity);
  }
  return reads + comparisons + refusals(graph, size_checks(graph).front(), "");
}

}  // namespace

std::string sized_declarations(const Graph& graph, const std::string& prefix) {
  std::string symbols;
  for (size_t index = 0; index < graph.symbols.size(); ++index) {
    const Symbol& symbol = graph.symbols[index];
    if (symbol.kind == Symbol::Kind::Seed) continue;
    symbols +=
        fmt::format("// {}: from {} to {}{}\n", c::quoted(symbol.name), lowest(graph, index), symbol.capacity,
                    symbol.kind == Symbol::Kind::Measured ? ", as the data decides" : "");
  }
  return c::filled(kDeclarations, {{"$name", prefix}, {"$symbols", symbols}});
}

std::string sized_functions(const Program& program, const std::string& prefix) {
  const Graph& graph = program.graph;
  std::string outputs;
  std::string bounds;
  std::vector<std::string> rooms;
  for (const Port& port : graph.outputs) {
    const std::vector<Size> sizes = sizes_of(graph, port);
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const auto assignment = [&](const Size& size) {
        return fmt::format("\n  shapes[{}][{}] = {};", rooms.size(), axis, expression(max(size, 0)));
      };
      outputs += assignment(sizes[axis]);
      bounds +=
          assignment(is_measured(sizes[axis], graph.symbols) ? graph.shape(port.value)[axis] : sizes[axis]);
    }
    rooms.push_back(fmt::format("(int64_t[{}]){{0}}", sizes.size() + 1));
  }
  std::string later_checks;
  for (size_t number = 0; number < program.checks.size(); ++number)
    later_checks += refusals(graph, program.checks[number], fmt::format("number == {} && ", number));
  return c::filled(kFunctions, {{"$name", prefix},
                                {"$helpers", std::string(c::kSizeFunctions)},
                                {"$checks", shape_checks(graph)},
                                {"$outputs", outputs},
                                {"$bounds", bounds},
                                {"$later_checks", later_checks},
                                {"$count", std::to_string(graph.symbols.size())},
                                {"$rooms", fmt::format("{}", fmt::join(rooms, ", "))}});
}

}  // namespace fg::exporter
