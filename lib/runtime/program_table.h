// The table that describes a compiled model: its kernels, the steps that call them in order, and where each
// step finds its buffers. The JIT, exported libraries and exported C source all run from this one table. The
// header is C99, because an export contains its text.
#ifndef FUSE_GRAPH_PROGRAM_TABLE_H
#define FUSE_GRAPH_PROGRAM_TABLE_H

#include <stddef.h>
#include <stdint.h>

/// The kinds of memory that a step can refer to. The arena holds the values that pass between kernels. In a
/// subgraph, the first three are that subgraph's own. The last is a padded input that is appended to in
/// place.
enum fg_space {
  FG_SPACE_ARENA,
  FG_SPACE_INPUT,
  FG_SPACE_OUTPUT,
  FG_SPACE_CONSTANT,
  FG_SPACE_SYMBOLS,
  FG_SPACE_GROWING
};

/// Where a step finds one buffer.
struct fg_location {
  enum fg_space space;
  /// Which input, output, constant or padded input holds the buffer. The arena does not use it.
  size_t index;
  int64_t byte_offset;
};

struct fg_kernel {
  /// The kernel's code. The executor casts it back to its real type before calling it.
  void (*function)(void);  // NOLINT(modernize-redundant-void-arg)
  /// The number of tiles in each phase. A phase starts only when all tiles of the one before it are done.
  size_t phase_count;
  const int64_t* phase_tiles;
  /// The shapes of the GEMMs that the kernel calls, as `encode_shapes` writes them.
  size_t encoded_gemms_length;
  const int64_t* encoded_gemms;
};

/// The steps of a subgraph.
struct fg_block {
  /// The number of the check on sizes that comes first, or 0 for none.
  size_t check;
  size_t first_step;
  size_t end_step;
  /// Where the subgraph's inputs start among the buffers of its control step.
  size_t first_input;
};

enum fg_action { FG_ACTION_IF, FG_ACTION_LOOP, FG_ACTION_MEASURE };

/// What a step does in place of calling a kernel. graph.h defines the three commands.
struct fg_control {
  enum fg_action action;
  size_t input_count;
  size_t output_count;
  /// The two branches, or the loop's body twice. A measure has only the check.
  struct fg_block blocks[2];
  size_t symbol;
  size_t carried;
  int64_t most_steps;
  int has_condition;
  /// For each output of a loop's body. It is the size of one row for those that are stacked.
  size_t result_count;
  const int64_t* result_bytes;
};

/// One call of a kernel, or a control command. Steps that do the same work on different buffers share a
/// kernel.
struct fg_step {
  size_t kernel;
  /// The inputs, then the outputs, and then shared scratch memory, which is the arena of any subgraphs. Last
  /// come the symbols for a kernel, if there are any, and a spare buffer for each value that a loop carries.
  size_t buffer_count;
  const struct fg_location* buffers;
  /// The error message for each of the kernel's index checks. Fault number 1 has the first message.
  size_t fault_count;
  const char* const* faults;
  /// The step's arithmetic operations. They decide only how often a long step checks for an interruption.
  int64_t flops;
  /// Null for a call of a kernel. The steps of any subgraphs follow this one.
  const struct fg_control* control;
  /// Not 0 if the calling thread runs all of the kernel's tiles.
  int32_t is_serial;
};

/// An input or output with open sizes. Kernels find it in the arena, padded to its capacities.
struct fg_padded_port {
  size_t index;
  /// It is copied in or out just before this step. The ports are in the order of their steps.
  size_t step;
  /// If it is an input that is appended to in place, or the result of that, the index of that input. Else -1.
  int64_t growing_input;
  int64_t byte_offset;
  int64_t element_bytes;
  size_t rank;
  const int64_t* capacities;
};

/// The sizes of one run of a program that has symbols: their values, and the shape of each input and output.
struct fg_sizes {
  int64_t* symbols;
  const int64_t* const* input_shapes;
  int64_t* const* output_shapes;
  /// Returns a message if the symbols fail the check of that number, and otherwise null.
  const char* (*check)(const struct fg_sizes* sizes, size_t number);
  /// Is called once, when all symbols are known. It sets the shapes of the open outputs, and may set their
  /// addresses too.
  void (*find_outputs)(const struct fg_sizes* sizes);
  void* context;
  /// Null, or an entry for each input. If that is not null for a growing input, the caller keeps the input
  /// there, padded, and neither it nor its result is copied.
  void* const* kept;
};

struct fg_program {
  size_t input_count;
  size_t output_count;
  size_t constant_count;
  const void* const* constants;
  size_t kernel_count;
  const struct fg_kernel* kernels;
  size_t step_count;
  const struct fg_step* steps;
  int64_t arena_bytes;
  /// The private scratch memory that each thread needs.
  int64_t scratch_bytes;
  /// The instructions that GEMMs may use, as the number of a `GemmLevel`.
  int gemm_level;
  /// The most buffers that a step has, together with the control steps around it.
  size_t most_buffers;
  size_t symbol_count;
  size_t padded_input_count;
  const struct fg_padded_port* padded_inputs;
  size_t padded_output_count;
  const struct fg_padded_port* padded_outputs;
};

#endif
