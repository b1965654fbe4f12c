#include "inspect/json.h"

#include <nlohmann/json.hpp>
#include <set>

#include "engine/steps.h"
#include "graph/names.h"
#include "planner/schedule/register_block.h"

namespace fg::inspect {
namespace {

/// The operand types of a kernel's GEMMs, and of the shallow products that stand in for GEMMs.
std::set<std::string_view> product_dtypes(const kernel::Kernel& kernel) {
  std::set<std::string_view> names;
  for (const kernel::GemmShape& shape : kernel.gemms) names.insert(name_of(shape.dtype));
  for (const kernel::Phase& phase : kernel.phases) {
    for (const kernel::Region& region : phase.regions) {
      for (const kernel::Stage& stage : region.stages) {
        const auto* nest = std::get_if<kernel::Nest>(&stage);
        if (nest == nullptr || nest->loops.empty()) continue;
        if (const auto product = planner::as_shallow_product(*nest, nest->loops.back()))
          names.insert(name_of(product->b->buffer.dtype));
      }
    }
  }
  return names;
}

using Json = nlohmann::ordered_json;

std::string print(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

Json tensor_json(const std::string& name, const TensorType& type) {
  return {{"name", name}, {"type", name_of(type.dtype)}, {"shape", type.shape}};
}

Json ports_json(const Graph& graph, std::span<const Port> ports) {
  Json list = Json::array();
  for (const Port& port : ports) list.push_back(tensor_json(port.name, graph.type(port.value)));
  return list;
}

Json values_json(const Graph& graph, std::span<const ValueId> values, std::span<const std::string> names) {
  Json list = Json::array();
  for (const ValueId value : values) {
    list.push_back(tensor_json(names[index_of(value)], graph.type(value)));
    list.back()["constant"] = graph[value].constant.has_value();
  }
  return list;
}

Json step_json(const Program& program, size_t step) {
  const std::optional<size_t> kernel = program.steps[step].kernel;
  return {{"step", step},
          {"name", engine::kernel_of(program, step)},
          {"kind", kernel ? program.kernels[*kernel].kind : "control"},
          {"nodes", engine::nodes_of(program, step)},
          {"flops", program.steps[step].flops},
          {"bytes", program.steps[step].bytes}};
}

Json side_json(const Program& program, const Side& side) {
  return {{"step", side.step}, {"kernel", engine::kernel_of(program, side.step)}, {"nodes", side.nodes}};
}

}  // namespace

std::string to_json(const Program& program) {
  const Graph& graph = program.graph;
  const auto names = engine::value_names(program);
  const kernel::Kernel none;
  Json kernels = Json::array();
  for (size_t step = 0; step < program.steps.size(); ++step) {
    const Step& row = program.steps[step];
    const kernel::Kernel& kernel = row.kernel ? program.kernels[*row.kernel] : none;
    Json& entry = kernels.emplace_back(step_json(program, step));
    entry["commands"] = Json::array();
    for (const Command& command : engine::body_of(program, step).commands)
      entry["commands"].push_back(op_name(command.op));
    entry["inputs"] = values_json(engine::graph_of(program, step), engine::command_of(program, step).inputs,
                                  names[row.frame]);
    entry["outputs"] = values_json(engine::graph_of(program, step), engine::command_of(program, step).outputs,
                                   names[row.frame]);
    entry["tiles"] = Json::array();
    for (const kernel::Phase& phase : kernel.phases) entry["tiles"].push_back(phase.tiles());
    entry["libxsmm"] = !kernel.gemms.empty();
    entry["paired"] = std::ranges::any_of(kernel.gemms, &kernel::GemmShape::pairs);
    entry["gemm_dtypes"] = product_dtypes(kernel);
    for (const Block& block : row.blocks) entry["blocks"].push_back({block.first_step, block.end_step});
  }
  return print({{"inputs", ports_json(graph, graph.inputs)},
                {"outputs", ports_json(graph, graph.outputs)},
                {"arena_bytes", program.arena_bytes},
                {"kernels", std::move(kernels)}});
}

std::string to_json(const BenchReport& report, const Program& program) {
  Json json = {{"median_ms", report.median_ms},
               {"min_ms", report.min_ms},
               {"load_ms", report.load_ms},
               {"threads", report.threads},
               {"runs", report.runs}};
  if (!report.device.empty()) json["device"] = report.device;
  if (!report.profile) return print(json);
  json["peak_gflop_per_s"] = report.peaks.gflop_per_second;
  json["peak_gb_per_s"] = report.peaks.gb_per_second;
  Json& kernels = json["kernels"] = Json::array();
  for (const engine::StepProfile& profile : *report.profile) {
    Json& entry = kernels.emplace_back(step_json(program, kernels.size()));
    entry["median_ms"] = profile.median_ms;
    entry["share"] = profile.share;
    entry["calls"] = profile.calls;
    if (!report.has_rates) continue;
    entry["gflop_per_s"] = profile.gflop_per_second;
    entry["gb_per_s"] = profile.gb_per_second;
  }
  return print(json);
}

std::string to_json(const Explanation& explanation, const Program& program) {
  Json boundaries = Json::array();
  for (const Crossing& crossing : explanation.crossings) {
    boundaries.push_back({{"value", tensor_json(crossing.value, crossing.type)},
                          {"bytes", crossing.type.bytes()},
                          {"from", side_json(program, crossing.writer)},
                          {"to", side_json(program, crossing.reader)},
                          {"code", crossing.code},
                          {"reason", crossing.detail}});
  }
  return print({{"summary", explanation.summary},
                {"shared_steps", explanation.shared_steps},
                {"boundaries", std::move(boundaries)}});
}

}  // namespace fg::inspect
