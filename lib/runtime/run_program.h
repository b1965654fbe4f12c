// Runs the steps of a program table in order, with its branches and loops. The JIT, exported libraries and
// exported C source differ only in how they call a kernel. The header is C99, because exported source
// contains its text. NOLINTBEGIN(google-readability-casting, modernize-use-nullptr, modernize-use-auto)
#ifndef FUSE_GRAPH_RUN_PROGRAM_H
#define FUSE_GRAPH_RUN_PROGRAM_H

#include <string.h>

#include "runtime/program_table.h"
#include "support/copy_corner.h"

/// One run. Every function here that returns a string gives null, or else the message that stops the run.
struct fg_runner {
  const struct fg_program* program;
  const struct fg_sizes* sizes;
  const char* (*call_kernel)(const struct fg_runner* runner, const struct fg_step* step,
                             void* const* buffers);
  void* context;
  /// Does what fg_copy_corner does, perhaps on several threads.
  void (*copy_corner)(const struct fg_runner* runner, const struct fg_padded_port* port,
                      const int64_t* corner, const void* from, const int64_t* from_shape, void* to,
                      const int64_t* to_shape);
  /// Null, or does what memcpy does where buffers are not the host's memory. Nothing else here reads or
  /// writes them.
  void (*copy)(const struct fg_runner* runner, void* to, const void* from, size_t bytes);
};

static inline void fg_copy(const struct fg_runner* runner, void* to, const void* from, size_t bytes) {
  if (runner->copy != NULL) {
    runner->copy(runner, to, from, bytes);
  } else {
    memcpy(to, from, bytes);
  }
}

static inline int fg_is_true(const struct fg_runner* runner, const void* buffer) {
  unsigned char flag = 0;
  fg_copy(runner, &flag, buffer, 1);
  return flag != 0 ? 1 : 0;
}

static inline void fg_copy_port(const struct fg_runner* runner, const struct fg_padded_port* port,
                                const int64_t* corner, const void* from, const int64_t* from_shape, void* to,
                                const int64_t* to_shape) {
  (void)runner;
  fg_copy_corner(port->rank, corner, port->element_bytes, from, from_shape, to, to_shape);
}

/// The memory of the graph or the subgraph that is running.
struct fg_frame {
  const void* const* inputs;
  void* const* outputs;
  void* arena;
};

/// The caller's memory for a padded port, or null if the port lies in the arena.
static inline void* fg_kept_memory(const struct fg_runner* runner, const struct fg_padded_port* port) {
  return port->growing_input >= 0 && runner->sizes->kept ? runner->sizes->kept[port->growing_input] : NULL;
}

static inline void* fg_buffer_address(const struct fg_runner* runner, const struct fg_frame* frame,
                                      const struct fg_location* location) {
  if (location->space == FG_SPACE_GROWING) {
    const struct fg_padded_port* port = runner->program->padded_inputs + location->index;
    unsigned char* kept = (unsigned char*)fg_kept_memory(runner, port);
    return (kept ? kept : (unsigned char*)frame->arena + port->byte_offset) + location->byte_offset;
  }
  const void* base = location->space == FG_SPACE_ARENA      ? frame->arena
                     : location->space == FG_SPACE_INPUT    ? frame->inputs[location->index]
                     : location->space == FG_SPACE_OUTPUT   ? frame->outputs[location->index]
                     : location->space == FG_SPACE_CONSTANT ? runner->program->constants[location->index]
                                                            : runner->sizes->symbols;
  // An empty tensor may have no address.
  return base ? (unsigned char*)base + location->byte_offset : (unsigned char*)base;
}

static inline const char* fg_check_sizes(const struct fg_runner* runner, const struct fg_block* block) {
  return block->check == 0 ? NULL : runner->sizes->check(runner->sizes, block->check);
}

static inline const char* fg_run_block(const struct fg_runner* runner, const struct fg_frame* frame,
                                       const struct fg_block* block, void** buffers);

/// The loop's buffers serve as its body's: the count gives way to the index, which is kept in the first
/// output. Each carried value is written to its output and to its spare buffer by turns, so a step copies
/// nothing.
static inline const char* fg_run_loop(const struct fg_runner* runner, const struct fg_frame* outer,
                                      const struct fg_step* step, void** buffers) {
  const struct fg_control* loop = step->control;
  const struct fg_block* body = loop->blocks;
  void** carried = buffers + 1;
  void** results = buffers + loop->input_count + 1;
  void** spares = results + loop->output_count;
  const struct fg_frame frame = {(const void* const*)buffers, results, spares[-1]};

  int64_t count = 0;
  fg_copy(runner, &count, buffers[0], sizeof count);
  if (count > loop->most_steps) count = loop->most_steps;
  buffers[0] = results[-1];
  // A body whose results are all empty has no steps, and so could not be interrupted.
  for (int64_t index = body->first_step == body->end_step && count > 0 ? count - 1 : 0, first = index;;
       ++index) {
    fg_copy(runner, buffers[0], &index, sizeof index);
    if (index >= count || (loop->has_condition && fg_is_true(runner, carried[0]) == 0)) break;
    const char* error = index == first ? fg_check_sizes(runner, body) : NULL;
    if (error == NULL) error = fg_run_block(runner, &frame, body, buffers + step->buffer_count);
    if (error != NULL) return error;
    for (size_t result = 0; result < loop->carried; ++result) {
      carried[result] = results[result];
      results[result] = spares[result];
      spares[result] = carried[result];
    }
    for (size_t result = loop->carried; result < loop->result_count; ++result) {
      if (loop->result_bytes[result] > 0)
        results[result] = (unsigned char*)results[result] + loop->result_bytes[result];
    }
  }
  for (size_t result = 0; result < loop->carried; ++result) {
    void* output = fg_buffer_address(runner, outer, step->buffers + loop->input_count + 1 + result);
    if (output != carried[result] && loop->result_bytes[result] > 0)
      fg_copy(runner, output, carried[result], (size_t)loop->result_bytes[result]);
  }
  return NULL;
}

static inline const char* fg_run_control(const struct fg_runner* runner, const struct fg_frame* outer,
                                         const struct fg_step* step, void** buffers) {
  const struct fg_control* control = step->control;
  if (control->action == FG_ACTION_LOOP) return fg_run_loop(runner, outer, step, buffers);
  if (control->action == FG_ACTION_MEASURE) {
    fg_copy(runner, runner->sizes->symbols + control->symbol, buffers[0], sizeof(int64_t));
    fg_copy(runner, buffers[1], buffers[0], sizeof(int64_t));
    return fg_check_sizes(runner, control->blocks);
  }
  const struct fg_block* branch = control->blocks + (fg_is_true(runner, buffers[0]) != 0 ? 0 : 1);
  void** outputs = buffers + control->input_count;
  const struct fg_frame frame = {(const void* const*)buffers + branch->first_input, outputs,
                                 outputs[control->output_count]};
  const char* error = fg_check_sizes(runner, branch);
  return error != NULL ? error : fg_run_block(runner, &frame, branch, buffers + step->buffer_count);
}

static inline const char* fg_run_block(const struct fg_runner* runner, const struct fg_frame* frame,
                                       const struct fg_block* block, void** buffers) {
  for (size_t index = block->first_step; index < block->end_step;) {
    const struct fg_step* step = runner->program->steps + index;
    for (size_t buffer = 0; buffer < step->buffer_count; ++buffer)
      buffers[buffer] = fg_buffer_address(runner, frame, step->buffers + buffer);
    const char* error = step->control != NULL ? fg_run_control(runner, frame, step, buffers)
                                              : runner->call_kernel(runner, step, buffers);
    if (error != NULL) return error;
    index = step->control != NULL ? step->control->blocks[1].end_step : index + 1;
  }
  return NULL;
}

/// Runs the steps. Between them it copies open inputs into the arena and open outputs out of it. `buffers`
/// has room for the program's `most_buffers`.
static inline const char* fg_run_program(const struct fg_runner* runner, const struct fg_frame* frame,
                                         void** buffers) {
  const struct fg_program* table = runner->program;
  const struct fg_sizes* sizes = runner->sizes;
  unsigned char* arena = (unsigned char*)frame->arena;
  size_t input = 0;
  size_t output = 0;
  for (struct fg_block part = {0, 0, 0, 0};; part.first_step = part.end_step) {
    // An output goes first, since an input may take its place in the arena.
    for (; output < table->padded_output_count && table->padded_outputs[output].step == part.first_step;
         ++output) {
      const struct fg_padded_port* port = table->padded_outputs + output;
      if (output == 0) sizes->find_outputs(sizes);
      const int64_t* shape = sizes->output_shapes[port->index];
      if (fg_kept_memory(runner, port)) continue;
      runner->copy_corner(runner, port, shape, arena + port->byte_offset, port->capacities,
                          frame->outputs[port->index], shape);
    }
    for (; input < table->padded_input_count && table->padded_inputs[input].step == part.first_step;
         ++input) {
      const struct fg_padded_port* port = table->padded_inputs + input;
      const int64_t* shape = sizes->input_shapes[port->index];
      if (fg_kept_memory(runner, port)) continue;
      runner->copy_corner(runner, port, shape, frame->inputs[port->index], shape, arena + port->byte_offset,
                          port->capacities);
    }
    if (part.first_step == table->step_count) break;
    part.end_step = input < table->padded_input_count ? table->padded_inputs[input].step : table->step_count;
    if (output < table->padded_output_count && table->padded_outputs[output].step < part.end_step)
      part.end_step = table->padded_outputs[output].step;
    const char* error = fg_run_block(runner, frame, &part, buffers);
    if (error != NULL) return error;
  }
  if (table->symbol_count > 0 && table->padded_output_count == 0) sizes->find_outputs(sizes);
  return NULL;
}

#endif  // NOLINTEND(google-readability-casting, modernize-use-nullptr, modernize-use-auto)
