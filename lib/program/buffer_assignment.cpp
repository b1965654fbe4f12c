// Values are aliased first, so that reshapes, slices and concats need no copy. For example, in
//
//     a = relu(x)    b = tanh(x)    c = concat(a, b)    d = reshape(c)    y = matmul(d, w)
//
// the kernels of `a` and `b` write directly into their parts of `c`, and `d` is another name for the memory
// of `c`. So `c` is the host of the other three, and neither the concat nor the reshape runs. Each host that
// is not an input, an output or a constant then gets a range of the arena, from the first command that uses
// it or one of its aliases until the last. So does an open input or output, which is copied in just before
// that time or out just after it, while its memory is in the cache.
#include "program/buffer_assignment.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "planner/allocate.h"
#include "support/error.h"

namespace fg {
namespace {

/// Returns the raster if the command is one, or is a plugin that does nothing but apply one raster to its
/// inputs in order. Otherwise returns null.
const Raster* only_raster(const Command& command) {
  const auto* plugin = command.as<Plugin>();
  if (plugin == nullptr) return command.as<Raster>();
  const Graph& body = *plugin->body;
  if (body.commands.size() != 1 || body.outputs.size() != 1 ||
      body.outputs[0].value != body.commands[0].output())
    return nullptr;
  return std::ranges::equal(body.commands[0].inputs, body.inputs, {}, {}, &Port::value)
             ? body.commands[0].as<Raster>()
             : nullptr;
}

/// If the command is a plugin that only scatters one row to the end of an open input, returns that input.
const Port* appended_input(const Graph& graph, const Command& command) {
  const auto* plugin = command.as<Plugin>();
  if (plugin == nullptr || plugin->body->commands.size() != 1) return nullptr;
  const Graph& body = *plugin->body;
  const Command& only = body.commands.front();
  const auto* scatter = only.as<Scatter>();
  if (scatter == nullptr || scatter->reducer || command.outputs.size() != 1) return nullptr;
  const auto data = std::ranges::find(body.inputs, only.inputs[0], &Port::value);
  if (data == body.inputs.end() || only.inputs[2] == only.inputs[0]) return nullptr;
  const auto input =
      std::ranges::find(graph.inputs, command.inputs[data - body.inputs.begin()], &Port::value);
  const bool appends = input != graph.inputs.end() && !input->sizes.empty() &&
                       body[only.inputs[1]].size == input->sizes[scatter->axis];
  return appends ? &*input : nullptr;
}

class BufferAssigner {
 public:
  BufferAssigner(const Graph& graph, const KernelProbe& probe)
      : graph_(graph), probe_(probe), uses_(graph), hosts_(graph.values.size()) {
    assignment_.is_free.resize(graph.commands.size());
    for (const Value& value : graph.values) assignment_.layouts.push_back(dense_view(value.type.shape));
  }

  BufferAssignment run() {
    for (const Command& command : graph_.commands)
      assignment_.is_in_place.push_back(append_in_place(command));
    for (size_t index = graph_.commands.size(); index-- > 0;)
      assignment_.is_free[index] = write_in_place(graph_.commands[index]);
    for (size_t index = 0; index < graph_.commands.size(); ++index) {
      const Command& command = graph_.commands[index];
      const bool is_empty = std::ranges::all_of(
          command.outputs, [&](ValueId value) { return graph_.type(value).elements() == 0; });
      if (!assignment_.is_free[index]) assignment_.is_free[index] = is_empty || read_in_place(command);
    }
    locate_all();
    return std::move(assignment_);
  }

 private:
  /// The value whose memory an aliased value shares, and the offset in elements at which the alias starts.
  struct Host {
    ValueId value{};
    int64_t offset = 0;
  };

  /// An append changes only the padding of its input, so other commands may read that input at any time.
  bool append_in_place(const Command& command) {
    const Port* input = appended_input(graph_, command);
    const auto is_fixed_output = [&](const Port& port) {
      return port.value == command.output() && port.sizes.empty();
    };
    if (input == nullptr || std::ranges::any_of(graph_.outputs, is_fixed_output) ||
        !growing_.emplace(input->value, input - graph_.inputs.data()).second)
      return false;
    hosts_[index_of(command.output())] = {input->value};
    return true;
  }

  /// Tries to make the producers of the operands of a concat or a reshape write directly into its result.
  /// This fails if a kernel that writes or reads an operand cannot handle the new strides.
  bool write_in_place(const Command& command) {
    const Raster* raster = only_raster(command);
    if (!is_concat_of_results(graph_, uses_, command) ||
        !is_dense(assignment_.layouts[index_of(command.output())]))
      return false;
    if (std::ranges::any_of(command.inputs,
                            [&](ValueId value) { return hosts_[index_of(value)].has_value(); }))
      return false;
    const Strides strides = dense_strides(raster->frame);
    std::set<size_t> affected;
    for (const Box& box : raster->boxes) {
      const ValueId part = command.inputs[box.input];
      assignment_.layouts[index_of(part)] = {box.view.shape, strides};
      hosts_[index_of(part)] = {command.output(), std::inner_product(strides.begin(), strides.end(),
                                                                     box.origin.begin(), int64_t{0})};
      affected.insert(*uses_.producer(part));
      affected.insert(uses_.readers(part).begin(), uses_.readers(part).end());
    }
    affected.erase(*uses_.producer(command.output()));
    const auto can_run = [&](size_t index) {
      return probe_(index, argument_layouts(graph_.commands[index], assignment_)).has_value();
    };
    if (std::ranges::all_of(affected, can_run)) return true;
    for (const ValueId part : command.inputs) {
      assignment_.layouts[index_of(part)] = dense_view(graph_.shape(part));
      hosts_[index_of(part)].reset();
    }
    return false;
  }

  /// Tries to make the result of a reshape or a contiguous slice an alias of its operand's memory.
  bool read_in_place(const Command& command) {
    const Raster* raster = only_raster(command);
    if (raster == nullptr || !is_contiguous(*raster)) return false;
    const ValueId source = command.inputs[raster->boxes[0].input];
    if (uses_.is_output(command.output()) || hosts_[index_of(command.output())] ||
        !is_dense(assignment_.layouts[index_of(source)]))
      return false;
    hosts_[index_of(command.output())] = {source, raster->boxes[0].view.offset};
    return true;
  }

  Host outermost_host(ValueId value) {
    Host result{value};
    std::vector<std::pair<ValueId, int64_t>> path;
    while (const std::optional<Host>& host = hosts_[index_of(result.value)]) {
      path.emplace_back(result.value, result.offset);
      result = {host->value, result.offset + host->offset};
    }
    // Compress the path, as in union-find, so that the next search is short.
    for (const auto& [guest, offset] : path) hosts_[index_of(guest)] = {result.value, result.offset - offset};
    return result;
  }

  /// Returns a lifetime for each value, and then one for each command's shared scratch memory.
  std::vector<planner::Lifetime> lifetimes(const std::vector<fg_location>& homes) {
    std::vector<planner::Lifetime> result(graph_.values.size());
    for (size_t index = 0; index < graph_.commands.size(); ++index) {
      const Command& command = graph_.commands[index];
      const std::optional<int64_t> shared =
          assignment_.is_free[index] ? 0 : probe_(index, argument_layouts(command, assignment_));
      ensure(shared.has_value(), "every step has a kernel for its layouts");
      result.push_back({*shared, index, index});
      for (const auto* values : {&command.inputs, &command.outputs}) {
        for (const ValueId value : *values) {
          const ValueId host = outermost_host(value).value;
          if (homes[index_of(host)].space != FG_SPACE_ARENA) continue;
          planner::Lifetime& lifetime = result[index_of(host)];
          lifetime = {graph_.type(host).bytes(), lifetime.bytes == 0 ? index : lifetime.first, index};
        }
      }
    }
    // An open output can be copied out only once all sizes are known.
    size_t last_measure = 0;
    for (size_t index = 0; index < graph_.commands.size(); ++index)
      last_measure = graph_.commands[index].as<Measure>() != nullptr ? index : last_measure;
    for (const Port& output : graph_.outputs) {
      size_t& last = result[index_of(outermost_host(output.value).value)].last;
      last = output.sizes.empty() ? graph_.commands.size() : std::max(last, last_measure);
    }
    return result;
  }

  /// Lists the open inputs and outputs in the order in which they are copied. An input that nothing reads is
  /// not.
  void list_padded_ports(std::span<const planner::Lifetime> lifetimes, const planner::Allocation& arena) {
    for (const std::vector<Port>* ports : {&graph_.inputs, &graph_.outputs}) {
      const bool are_inputs = ports == &graph_.inputs;
      std::vector<PaddedPort>& list = are_inputs ? assignment_.padded_inputs : assignment_.padded_outputs;
      for (const Port& port : *ports) {
        const ValueId host = outermost_host(port.value).value;
        const auto& [bytes, first, last] = lifetimes[index_of(host)];
        if (port.sizes.empty() || (are_inputs && bytes == 0)) continue;
        list.push_back({.index = static_cast<size_t>(&port - ports->data()),
                        .step = are_inputs ? first : last + 1,
                        .byte_offset = arena.offsets[index_of(host)]});
        if (growing_.contains(host)) list.back().growing_input = growing_.at(host);
      }
      std::ranges::sort(list, {}, [](const PaddedPort& port) { return std::pair(port.step, port.index); });
    }
  }

  void locate_all() {
    std::vector<fg_location> homes(graph_.values.size());
    for (size_t id = 0; id < homes.size(); ++id) {
      if (graph_.values[id].constant) homes[id] = {FG_SPACE_CONSTANT, id};
    }
    const auto place_ports = [&](std::span<const Port> ports, fg_space space) {
      for (size_t index = 0; index < ports.size(); ++index) {
        if (ports[index].sizes.empty()) homes[index_of(ports[index].value)] = {space, index};
      }
    };
    place_ports(graph_.inputs, FG_SPACE_INPUT);
    place_ports(graph_.outputs, FG_SPACE_OUTPUT);
    const std::vector<planner::Lifetime> times = lifetimes(homes);
    const planner::Allocation arena = planner::allocate(times);
    list_padded_ports(times, arena);
    for (size_t index = 0; const PaddedPort& input : assignment_.padded_inputs) {
      if (input.growing_input) homes[index_of(graph_.inputs[input.index].value)] = {FG_SPACE_GROWING, index};
      ++index;
    }
    assignment_.arena_bytes = arena.bytes;
    assignment_.shared_offsets.assign(arena.offsets.begin() + std::ssize(homes), arena.offsets.end());
    for (size_t id = 0; id < homes.size(); ++id) {
      const Host host = outermost_host(static_cast<ValueId>(id));
      fg_location& location = assignment_.locations.emplace_back(homes[index_of(host.value)]);
      location.byte_offset = host.offset * size_of(graph_.values[id].type.dtype);
      if (location.space == FG_SPACE_ARENA) location.byte_offset += arena.offsets[index_of(host.value)];
    }
  }

  const Graph& graph_;
  const KernelProbe& probe_;
  Uses uses_;
  std::vector<std::optional<Host>> hosts_;
  /// The inputs that are appended to in place, with their positions among the inputs.
  std::map<ValueId, size_t> growing_;
  BufferAssignment assignment_;
};

}  // namespace

BufferAssignment assign_buffers(const Graph& graph, const KernelProbe& probe) {
  return BufferAssigner(graph, probe).run();
}

std::vector<View> argument_layouts(const Command& command, const BufferAssignment& assignment) {
  std::vector<View> layouts;
  for (const auto* values : {&command.inputs, &command.outputs}) {
    for (const ValueId value : *values) layouts.push_back(assignment.layouts[index_of(value)]);
  }
  return layouts;
}

bool is_concat_of_results(const Graph& graph, const Uses& uses, const Command& command) {
  const Raster* raster = only_raster(command);
  if (raster == nullptr || raster->boxes.empty()) return false;
  std::set<ValueId> parts;
  return std::ranges::all_of(raster->boxes, [&](const Box& box) {
    const ValueId part = command.inputs[box.input];
    const bool is_whole = coalesced(box.view) == coalesced(dense_view(graph.shape(part)));
    return is_whole && uses.producer(part) && !uses.is_output(part) && parts.insert(part).second;
  });
}

}  // namespace fg
