// Prints a program table as C. Each row is unpacked with a structured binding, so a field that is added to
// the table stops this file from compiling until it is printed too.
#include <fmt/format.h>

#include "export/parts.h"
#include "jit/c/syntax.h"
#include "jit/compile.h"
#include "program_table_text.h"

namespace fg::exporter {
namespace {

namespace c = jit::c;

/// The initializers of two neighbouring fields: a count, and the array that has that many elements.
template <typename Element, typename Print>
std::string counted_array(std::string_view type, size_t count, const Element* elements, const Print& print,
                          std::string_view separator = " ") {
  std::vector<std::string> rows;
  for (const Element& element : std::span(elements, count)) rows.push_back(print(element));
  return fmt::format("{}, {}", count, c::array_constant(type, rows, separator));
}

std::string number_array(size_t count, const int64_t* numbers) {
  return counted_array("int64_t", count, numbers, [](int64_t number) { return std::to_string(number); });
}

std::string location_row(const fg_location& location) {
  const auto& [space, index, byte_offset] = location;
  return fmt::format("{{{}, {}, {}}}", static_cast<int>(space), index, byte_offset);
}

std::string block_row(const fg_block& block) {
  const auto& [check, first_step, end_step, first_input] = block;
  return fmt::format("{{{}, {}, {}, {}}}", check, first_step, end_step, first_input);
}

std::string control_row(const fg_control& control) {
  const auto& [action, input_count, output_count, blocks, symbol, carried, most_steps, has_condition,
               result_count, result_bytes] = control;
  return fmt::format("&(const struct fg_control){{{}, {}, {}, {{{}, {}}}, {}, {}, {}, {}, {}}}",
                     static_cast<int>(action), input_count, output_count, block_row(blocks[0]),
                     block_row(blocks[1]), symbol, carried, most_steps, has_condition,
                     number_array(result_count, result_bytes));
}

std::string step_row(const fg_step& step) {
  const auto& [kernel, buffer_count, buffers, fault_count, faults, flops, control, is_serial] = step;
  return fmt::format("{{{}, {}, {}, {}, {}, {}}}", kernel,
                     counted_array("struct fg_location", buffer_count, buffers, location_row),
                     counted_array("const char*", fault_count, faults, c::string_constant), flops,
                     control != nullptr ? control_row(*control) : "NULL", is_serial);
}

std::string port_row(const fg_padded_port& port) {
  const auto& [index, step, growing_input, byte_offset, element_bytes, rank, capacities] = port;
  return fmt::format("{{{}, {}, {}, {}, {}, {}}}", index, step, growing_input, byte_offset, element_bytes,
                     number_array(rank, capacities));
}

std::string kernel_row(const fg_kernel& kernel, const std::string& name) {
  const auto& [function, phase_count, phase_tiles, gemms_length, gemms] = kernel;
  return fmt::format("{{(void (*)(void)){}, {}, {}}}", name, number_array(phase_count, phase_tiles),
                     number_array(gemms_length, gemms));
}

}  // namespace

std::string table_definition(const fg_program& table, std::span<const kernel::Kernel> planned_kernels,
                             std::span<const std::string> constant_addresses) {
  constexpr std::string_view kNewRow = "\n        ";
  const auto& [input_count, output_count, constant_count, constants, kernel_count, kernels, step_count, steps,
               arena_bytes, scratch_bytes, gemm_level, most_buffers, symbol_count, padded_input_count,
               padded_inputs, padded_output_count, padded_outputs] = table;
  const auto named_kernel_row = [&](const fg_kernel& kernel) {
    return kernel_row(kernel, jit::kernel_name(planned_kernels, &kernel - table.kernels));
  };
  return fmt::format(
      "\n{}\nstatic const struct fg_program program = {{\n"
      "    {}, {},\n    {}, {},\n    {},\n    {},\n    {}, {}, {},\n    {}, {},\n    {},\n    {}}};\n",
      kProgramTableText, input_count, output_count, constant_count,
      c::array_constant("const void*", constant_addresses, kNewRow),
      counted_array("struct fg_kernel", kernel_count, kernels, named_kernel_row, kNewRow),
      counted_array("struct fg_step", step_count, steps, step_row, kNewRow), arena_bytes, scratch_bytes,
      gemm_level, most_buffers, symbol_count,
      counted_array("struct fg_padded_port", padded_input_count, padded_inputs, port_row),
      counted_array("struct fg_padded_port", padded_output_count, padded_outputs, port_row));
}

}  // namespace fg::exporter
