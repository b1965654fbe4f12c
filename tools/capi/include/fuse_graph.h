/* fuse-graph's C API: load a model, and run it on the CPU.
 *
 * Any number of threads may run one model at once. An idle model takes no CPU time, and the child of a fork
 * may go on using it. */
#ifndef FUSE_GRAPH_H
#define FUSE_GRAPH_H

/* NOLINTBEGIN(modernize-use-using) */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum fg_status {
  FG_OK = 0,
  /* A bad argument, a bad or unsupported model or input, or too little memory or too few threads. */
  FG_ERROR = 1,
  /* A fault in fuse-graph itself. */
  FG_INTERNAL_ERROR = 70
} fg_status;

/* An FG_BOOL takes one byte, which is true unless it is 0. In an output it is 0 or 1. */
typedef enum fg_dtype {
  FG_UNKNOWN_DTYPE = 0,
  FG_BOOL,
  FG_I8,
  FG_U8,
  FG_I16,
  FG_U16,
  FG_I32,
  FG_U32,
  FG_I64,
  FG_U64,
  FG_F16,
  FG_BF16,
  FG_F32,
  FG_F64
} fg_dtype;

/* Dense, row-major data, aligned to the size of one element. A description of an input or output has no
 * data, and has -1 for a rank or a size that the model leaves open. */
typedef struct fg_tensor {
  const char* name;
  fg_dtype dtype;
  int rank;
  const int64_t* shape;
  const void* data;
} fg_tensor;

/* The precision of the operands of matmuls and convolutions. Inputs and outputs keep their types. The default
 * is float32, or whatever a fused file was made with. Asking a fused file for another precision is an error.
 */
typedef enum fg_precision {
  FG_PRECISION_DEFAULT = 0,
  FG_PRECISION_BF16,
  FG_PRECISION_F32,
  FG_PRECISION_INT8
} fg_precision;

/* Zero is the default for each field. */
typedef struct fg_options {
  /* Threads for compiling and for one run. The default is the CPUs that affinity and the cgroup quota allow.
   */
  int threads;
  /* How many sets of input shapes stay compiled, where each needs its own code. The default is 8. */
  int max_shapes;
  /* Makes even a model of fixed shapes wait for its first inputs, as it must if their values are needed at
   * compile time, like a list of axes.
   */
  int lazy;
  fg_precision precision;
} fg_options;

/* How much the library writes to standard error. Each level includes the ones before it. */
typedef enum fg_log_level {
  FG_LOG_QUIET = 0,
  FG_LOG_WARNING,
  /* Passes and their times, compilations, cache hits and fallbacks. */
  FG_LOG_INFO,
  /* Each kernel. */
  FG_LOG_DEBUG
} fg_log_level;

typedef struct fg_model fg_model;
typedef struct fg_result fg_result;
typedef struct fg_stream fg_stream;

/* Opens any file that the fuse-graph command takes. A model of fixed shapes is compiled now, and any other
 * on first use, once for each range of sizes. `options` may be NULL. On failure `*model` is NULL. The files
 * are read, so nothing that happens to them afterwards changes the model. */
fg_status fg_load(const char* path, const fg_options* options, fg_model** model);
/* Like fg_load, but maps the weights, which is quicker and lets processes share them. While the model lives,
 * replace its files only by renaming others over them: writing into one changes the results, or kills the
 * process with SIGBUS. */
fg_status fg_load_mapped(const char* path, const fg_options* options, fg_model** model);
/* Like fg_load, for the contents of such a file, which need no alignment and are not used after the call. A
 * model whose weights are in other files must be loaded by its path. */
fg_status fg_load_bytes(const void* bytes, size_t size, const fg_options* options, fg_model** model);
/* No run may be under way. Results stay valid. NULL is ignored. */
void fg_free_model(fg_model* model);

/* Descriptions, which live as long as the model. An index past the end gives NULL. */
size_t fg_input_count(const fg_model* model);
size_t fg_output_count(const fg_model* model);
const fg_tensor* fg_input(const fg_model* model, size_t index);
const fg_tensor* fg_output(const fg_model* model, size_t index);

/* The value of an entry that the model's author added, such as a list of labels, or NULL if there is none. It
 * lives as long as the model. */
const char* fg_metadata(const fg_model* model, const char* key);

/* Reads the inputs in place, and only during the call. One with a NULL name is the model's input of the same
 * index. On failure `*result` is NULL. */
fg_status fg_run(fg_model* model, const fg_tensor* inputs, size_t input_count, fg_result** result);

/* In fg_run, random operators give other numbers each time. Here the same seed gives the same numbers. */
fg_status fg_run_seeded(fg_model* model, const fg_tensor* inputs, size_t input_count, int64_t seed,
                        fg_result** result);

/* The caller's memory for one output. It is aligned to the size of one element, and overlaps no input and no
 * other buffer. If `data` is NULL, the result holds that output as it does after fg_run. */
typedef struct fg_buffer {
  void* data;
  size_t bytes;
} fg_buffer;

/* Like fg_run, but writes each output densely to the start of the buffer of the same index. There is one for
 * each output, and one that is too small is an error that gives the size needed. The result gives the
 * outputs' shapes, and `result` may be NULL if those are known. After a failure, the buffers may hold
 * anything. */
fg_status fg_run_into(fg_model* model, const fg_tensor* inputs, size_t input_count, const fg_buffer* buffers,
                      size_t buffer_count, fg_result** result);

/* An output, which lives as long as the result. An index past the end gives NULL. */
const fg_tensor* fg_result_output(const fg_result* result, size_t index);
/* NULL is ignored. */
void fg_free_result(fg_result* result);

/* The names of an output, and of the input that it becomes in the next run. */
typedef struct fg_carry {
  const char* output;
  const char* input;
} fg_carry;

/* Opens a sequence of runs that keeps some outputs as the next run's inputs, as a decoder's cache needs. If
 * `carry` is NULL, each output whose name starts with "present" becomes the like input whose name starts with
 * "past". The model must outlive the stream. On failure `*stream` is NULL. */
fg_status fg_open_stream(fg_model* model, const fg_carry* carry, size_t carry_count, fg_stream** stream);
/* Like fg_run, but the result has only the outputs that are not carried. A carried input starts as zeros, and
 * is empty on any axis whose size is not known. Giving it replaces the stream's own. One thread at a time may
 * run a stream, and a failure leaves it as it was. */
fg_status fg_run_stream(fg_stream* stream, const fg_tensor* inputs, size_t input_count, fg_result** result);
/* NULL is ignored. */
void fg_free_stream(fg_stream* stream);

/* Sets the level for all models in the process. It starts as FG_LOG_QUIET. Any thread may call it. */
fg_status fg_set_log_level(fg_log_level level);

/* The message of this thread's last failure, valid until its next. */
const char* fg_last_error(void);
/* Such as "0.1.0". */
const char* fg_version(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-use-using) */

#endif
