/* The batch entry point of a compiled tree ensemble. `model.h` is generated, and holds the trees.
 *
 * Walking a tree costs a mispredicted branch at most nodes. So rows go through in blocks, each input is first reduced
 * to one byte a row (a plane), and a small tree then tests every one of its splits on the whole block with vector
 * compares. Only a tree too large for that is walked. Leaves are added in the trees' order and in the precision of the
 * source library, so the answers equal its own to the last bit. No C library is used.
 */
#include <stdint.h>

#define BLOCK 128
#define LANES 16
typedef int8_t Bytes __attribute__((vector_size(LANES), aligned(1)));

/* A question about one column. `first` and `count` point into `thresholds`, or into `members` for a category. */
typedef struct { int32_t column, first, count, categorical, missing_right; } Question;
/* Rows that are at leaf `from`, and whose byte in `plane` is above `bin`, move on by `skip` leaves. */
typedef struct { int32_t plane; int8_t bin, from, skip, unused; } Split;
/* The left child comes next. A negative `right` marks leaf ~right. */
typedef struct { Question question; int32_t right; } Node;
typedef struct { int32_t output, walked, first, count, first_leaf; } Tree;

#include "model.h"

const int64_t rackcast_shape[3] = {COLUMNS, OUTPUTS, (int64_t)PLANES * BLOCK};

static inline double cell(const char *row, int64_t column_stride, int32_t column) {
  return (Input)*(const double *)(row + column * column_stride);
}

/* 1 to go right. The last entry answers for every value that is not a listed category. */
static inline int category_side(const Question *question, double value) {
  int32_t last = question->count - 1;
  return members[question->first + (value >= 0 && value < last ? (int32_t)value : last)];
}

static inline int thresholds_below(const Question *question, double value) {
  const double *sorted = thresholds + question->first;
  int32_t low = 0;
  for (int32_t left = question->count; left > 1; left -= left / 2)
    low += __builtin_unpredictable(sorted[low + left / 2 - 1] < value) ? left / 2 : 0;
  return low + (sorted[low] < value);
}

static inline int answer(const Question *question, double value) {
  if (value != value) return question->missing_right ? 255 : 0;
  return question->categorical ? category_side(question, value) : thresholds_below(question, value);
}

static void scan(const Tree *tree, const int8_t *bins, int rows, double *sums) {
  Bytes at[BLOCK / LANES] = {0};
  for (const Split *split = splits + tree->first, *end = split + tree->count; split < end; split++) {
    const Bytes *plane = (const Bytes *)(bins + (int64_t)split->plane * BLOCK);
    for (int part = 0; part < BLOCK / LANES; part++)
      at[part] += (plane[part] > split->bin) & (at[part] == split->from) & split->skip;
  }
  Bytes reached[BLOCK / LANES];
  for (int part = 0; part < BLOCK / LANES; part++) reached[part] = at[part];
  const double *values = leaves + tree->first_leaf;
  for (int row = 0; row < rows; row++) sums[row] = (Sum)sums[row] + (Sum)values[((uint8_t *)reached)[row]];
}

static double walk(const Tree *tree, const char *row, int64_t column_stride) {
  const Node *root = nodes + tree->first, *node = root;
  while (node->right >= 0)
    node = answer(&node->question, cell(row, column_stride, node->question.column)) ? root + node->right : node + 1;
  return leaves[tree->first_leaf + ~node->right];
}

/* `table` is float64 with strides in bytes; `answers` is [OUTPUTS, rows]; `bins` is scratch of rackcast_shape[2]. */
void rackcast_predict(const char *table, int64_t rows, int64_t row_stride, int64_t column_stride, double *answers,
                      int8_t *bins) {
  for (int64_t first = 0; first < rows; first += BLOCK) {
    const char *block = table + first * row_stride;
    int count = rows - first < BLOCK ? (int)(rows - first) : BLOCK;
    for (int64_t plane = 0; plane < PLANES; plane++) {
      const Question question = planes[plane];
      double previous = __builtin_nan("");
      int bin = 0;
      for (int row = 0; row < count; row++) {
        /* Most of a rack's inputs are the same for each of its minutes. */
        double value = cell(block + row * row_stride, column_stride, question.column);
        if (value != previous) bin = answer(&question, previous = value);
        bins[plane * BLOCK + row] = (int8_t)(bin - 128);
      }
    }
    for (int64_t output = 0; output < OUTPUTS; output++)
      for (int row = 0; row < count; row++) answers[output * rows + first + row] = starts[output];
    for (const Tree *tree = trees; tree < trees + TREES; tree++) {
      double *sums = answers + tree->output * rows + first;
      if (!tree->walked) scan(tree, bins, count, sums);
      else for (int row = 0; row < count; row++)
        sums[row] = (Sum)sums[row] + (Sum)walk(tree, block + row * row_stride, column_stride);
    }
  }
  for (int64_t output = 0; output < OUTPUTS; output++)
    for (int64_t row = 0; row < rows; row++)
      answers[output * rows + row] = (Sum)answers[output * rows + row] / (Sum)divisors[output];
}
