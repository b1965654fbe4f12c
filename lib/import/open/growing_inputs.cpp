#include "import/open/growing_inputs.h"

#include <algorithm>

#include "graph/uses.h"
#include "import/half_precision.h"
#include "import/open/axes.h"

namespace fg::importer {

namespace {

/// An input of half precision is held in f32, but grows in its own type.
ValueId stored_form(Term x) {
  return x.half_dtype ? half_source(x.builder->graph(), x.id).value_or(x.id) : x.id;
}

}  // namespace

bool can_grow(Term x, Term row, int64_t axis) {
  return x.builder->scope().depth == 0 && is_open(x, axis) && row.length(axis) == 1 &&
         std::ranges::count(x.builder->graph().inputs, stored_form(x), &Port::value) > 0;
}

Term grown(Term x, Term row, int64_t axis) {
  Tracer& tracer = *x.builder;
  Layout layout = x.layout();
  layout[axis] = {x.length(axis) + 1};
  const ValueId room = resized(tracer, stored_form(x), tracer.capacities(layout));
  const ValueId end = tracer.number(x.length(axis), x.rank());
  const ValueId update = tracer.cast(with_padding_unread(row).id, tracer.dtype(room));
  const Term whole = with_layout({&tracer}, tracer.add(Scatter{axis}, {room, end, update}), layout);
  return x.half_dtype ? held_in_f32(whole) : whole;
}

Graph make_room_in_inputs(Graph graph) {
  const Uses uses(graph);
  std::vector<Command> slices;
  std::vector<bool> is_dropped(graph.commands.size());
  for (const Command& command : graph.commands) {
    const auto* scatter = command.as<Scatter>();
    const std::optional<size_t> pad = scatter != nullptr ? uses.producer(command.inputs[0]) : std::nullopt;
    if (!pad || graph.commands[*pad].as<Raster>() == nullptr) continue;
    const ValueId room = command.inputs[0];
    const ValueId given = graph.commands[*pad].inputs.front();
    const auto input = std::ranges::find(graph.inputs, given, &Port::value);
    if (input == graph.inputs.end() || input->sizes.size() != graph.shape(room).size() ||
        graph[command.inputs[1]].size != input->sizes[scatter->axis])
      continue;
    // Any other readers of the input now read its corner.
    const View corner{graph.shape(given), dense_strides(graph.shape(room))};
    slices.push_back({view_raster(corner), {room}, {given}});
    is_dropped[*pad] = true;
    input->value = room;
  }
  for (size_t index = 0; index < is_dropped.size(); ++index) {
    if (!is_dropped[index]) slices.push_back(std::move(graph.commands[index]));
  }
  graph.commands = std::move(slices);
  return graph;
}

}  // namespace fg::importer
