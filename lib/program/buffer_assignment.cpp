// Values are aliased first, so that reshapes, slices and concats need no copy. For example, in
//
//     a = relu(x)    b = tanh(x)    c = concat(a, b)    d = reshape(c)    y = matmul(d, w)
//
// the kernels of `a` and `b` write directly into their parts of `c`, and `d` is another name for the memory
// of `c`. So `c` is the host of the other three, and neither the concat nor the reshape runs. Each host that
// is not an input, an output or a constant then gets a range of the arena, from the first command that uses
// it or one of its aliases until the last.
#include "program/buffer_assignment.h"

#include <algorithm>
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

class BufferAssigner {
 public:
  BufferAssigner(const Graph& graph, const KernelProbe& probe)
      : graph_(graph), probe_(probe), uses_(graph), hosts_(graph.values.size()) {
    assignment_.is_free.resize(graph.commands.size());
    for (const Value& value : graph.values) assignment_.layouts.push_back(dense_view(value.type.shape));
  }

  BufferAssignment run() {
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
    // An open input is copied into the arena before the first command, and an open output out of it after the
    // last.
    const size_t end = graph_.commands.size();
    for (const Port& input : graph_.inputs) {
      planner::Lifetime& lifetime = result[index_of(input.value)];
      if (!input.sizes.empty()) lifetime = {graph_.type(input.value).bytes(), 0, lifetime.last};
    }
    for (const Port& output : graph_.outputs) result[index_of(output.value)].last = end;
    return result;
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
    const planner::Allocation arena = planner::allocate(lifetimes(homes));
    assignment_.arena_bytes = arena.bytes;
    assignment_.shared_offsets.assign(arena.offsets.begin() + std::ssize(homes), arena.offsets.end());
    for (size_t id = 0; id < homes.size(); ++id) {
      const Host host = outermost_host(static_cast<ValueId>(id));
      fg_location& location = assignment_.locations.emplace_back(homes[index_of(host.value)]);
      location.byte_offset =
          arena.offsets[index_of(host.value)] + host.offset * size_of(graph_.values[id].type.dtype);
    }
  }

  const Graph& graph_;
  const KernelProbe& probe_;
  Uses uses_;
  std::vector<std::optional<Host>> hosts_;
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
