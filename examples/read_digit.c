/* Draws a 7, and has the network in digits.onnx read it.
 *
 *     cc read_digit.c $(pkg-config --cflags --libs fuse-graph) && ./a.out digits.onnx
 */
#include <fuse_graph.h>
#include <stdio.h>

static float images[8][3][32][32];

static int is_ink(int row, int column) {
  if (row == 7 || row == 8) return column >= 10 && column < 22;
  return row >= 9 && row < 25 && (column == 23 - row / 2 || column == 24 - row / 2);
}

int main(int count, char** arguments) {
  for (int colour = 0; colour < 3; ++colour) {
    for (int row = 0; row < 32; ++row) {
      for (int column = 0; column < 32; ++column)
        images[0][colour][row][column] = is_ink(row, column) ? 0.9f : 0.2f;
    }
  }
  const int64_t shape[] = {8, 3, 32, 32};
  const fg_tensor input = {.name = "images", .dtype = FG_F32, .rank = 4, .shape = shape, .data = images};

  fg_model* model = NULL;
  fg_result* result = NULL;
  if (fg_load(count > 1 ? arguments[1] : "digits.onnx", NULL, &model) != FG_OK ||
      fg_run(model, &input, 1, &result) != FG_OK) {
    fprintf(stderr, "%s\n", fg_last_error());
    fg_free_model(model);
    return 1;
  }

  const float* scores = fg_result_output(result, 0)->data;
  int best = 0;
  for (int digit = 1; digit < 10; ++digit) {
    if (scores[digit] > scores[best]) best = digit;
  }
  printf("The first image shows a %d\n", best);
  fg_free_result(result);
  fg_free_model(model);
  return 0;
}
