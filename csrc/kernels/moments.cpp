#include "moments.hpp"

#include "simd.hpp"

namespace hscore::HSCORE_ISA {
namespace {

using std::size_t;
using Doubles = Vector<double>;

constexpr size_t kWidth = kLanes<double>;
// A tile of sums stays in registers: 24 of AVX-512's 32, or 12 of 16.
constexpr size_t kTileRows = kVectorBytes == 64 ? 8 : 4;
constexpr size_t kTileVectors = 3;
// The columns of a panel hold whole tiles in either direction.
constexpr size_t kPanel = kVectorBytes == 64 ? 24 : 12;
static_assert(kWidestPanel % kPanel == 0 && kPanel % kTileRows == 0 && kPanel % (kTileVectors * kWidth) == 0);

size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

Doubles load_doubles(const double* source) { return load(source); }

Doubles load_doubles(const float* source) {
  typedef float Floats __attribute__((vector_size(kVectorBytes / 2)));
  Floats values;
  __builtin_memcpy(&values, source, sizeof values);
  return __builtin_convertvector(values, Doubles);
}

template <typename T>
void centre_typed(const Columns columns, size_t first, size_t rows, const double* scales, double* out,
                  size_t out_stride) {
  for (size_t row = first; row < first + rows; ++row, out += out_stride) {
    const T* source = static_cast<const T*>(columns.data) + std::ptrdiff_t(row) * columns.stride;
    const double scale = scales ? scales[row] : 1.0;
    if (columns.count < kWidth) {
      for (size_t i = 0; i < columns.count && i < kWidth; ++i)
        out[i] = (source[i] - columns.origin[i]) * scale;
      continue;
    }
    const auto centre_at = [=](size_t i) {
      store(out + i, (load_doubles(source + i) - load(columns.origin + i)) * scale);
    };
    for (size_t i = 0; i + kWidth < columns.count; i += kWidth) centre_at(i);
    centre_at(columns.count - kWidth);
  }
}

void centre_columns(const Columns& columns, size_t first, size_t rows, const double* scales, double* out,
                    size_t out_stride) {
  (columns.is_float32 ? centre_typed<float> : centre_typed<double>)(columns, first, rows, scales, out,
                                                                    out_stride);
}

void centre_pair(const Columns& x, const Columns& y, size_t first, size_t rows, const double* scales,
                 double* out, size_t out_stride) {
  centre_columns(x, first, rows, scales, out, out_stride);
  centre_columns(y, first, rows, scales, out + x.count, out_stride);
  for (size_t row = 0; row < rows; ++row)
    out[row * out_stride + x.count + y.count] = scales ? scales[first + row] : 1.0;
}

// out += left' right, for two tables of `rows` rows that share a stride.
struct Product {
  const double *left, *right;
  size_t stride, rows;
  double* out;
  size_t out_stride;
};

// Cache lines for a tile to fetch, one for each row that it multiplies. Null is none.
struct Fetch {
  const char* start = nullptr;
  std::ptrdiff_t step = 0;  // In bytes.
};

// The input rows that come next, shared out among tiles, so that the wait for memory overlaps the arithmetic.
class Lookahead {
 public:
  Lookahead() = default;

  Lookahead(const Columns& x, const Columns& y, size_t first) : x_(row_of(x, first)), y_(row_of(y, first)) {}

  Fetch next() {
    Row& row = x_.taken < x_.bytes ? x_ : y_;
    if (row.taken >= row.bytes) return {};
    const Fetch fetch{row.start + row.taken, row.step};
    row.taken += kLine;
    return fetch;
  }

 private:
  static constexpr size_t kLine = 64;

  struct Row {
    const char* start;
    std::ptrdiff_t step;
    size_t bytes, taken;
  };

  static Row row_of(const Columns& columns, size_t first) {
    const size_t size = columns.is_float32 ? sizeof(float) : sizeof(double);
    const std::ptrdiff_t step = columns.stride * std::ptrdiff_t(size);
    return {static_cast<const char*>(columns.data) + std::ptrdiff_t(first) * step, step, columns.count * size,
            0};
  }

  Row x_{}, y_{};
};

template <size_t Rows, size_t Vectors>
HSCORE_INLINE void add_tile(const Product& product, size_t row, size_t column, const Fetch fetch) {
  Doubles sums[Rows][Vectors] = {};
  const double *left = product.left + row, *right = product.right + column;
  const size_t stride = product.stride, out_stride = product.out_stride;
#pragma GCC unroll 2
  for (size_t t = 0; t < product.rows; ++t) {
    if (fetch.start) __builtin_prefetch(fetch.start + std::ptrdiff_t(t) * fetch.step, 0, 2);
    Doubles values[Vectors];
#pragma GCC unroll 8
    for (size_t j = 0; j < Vectors; ++j) values[j] = load(right + t * stride + j * kWidth);
#pragma GCC unroll 8
    for (size_t i = 0; i < Rows; ++i) {
#pragma GCC unroll 8
      for (size_t j = 0; j < Vectors; ++j) sums[i][j] += left[t * stride + i] * values[j];
    }
  }
  double* out = product.out + row * out_stride + column;
#pragma GCC unroll 8
  for (size_t i = 0; i < Rows; ++i) {
#pragma GCC unroll 8
    for (size_t j = 0; j < Vectors; ++j) {
      double* place = out + i * out_stride + j * kWidth;
      store(place, load(place) + sums[i][j]);
    }
  }
}

// `rows` rows of the product from `row`, as far as the register that holds column `columns - 1`.
template <size_t Rows = kTileRows>
void add_strip(const Product& product, size_t row, size_t rows, size_t columns, Lookahead& ahead) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return add_strip<Rows - 1>(product, row, rows, columns, ahead);
  }
  size_t column = 0;
  for (size_t left = (columns + kWidth - 1) / kWidth; left > 0;) {
    // Two and two beat three and one, which would wait on too few sums.
    const size_t vectors = left == kTileVectors + 1 ? 2 : smaller(left, kTileVectors);
    if (vectors == 3) add_tile<Rows, 3>(product, row, column, ahead.next());
    if (vectors == 2) add_tile<Rows, 2>(product, row, column, ahead.next());
    if (vectors == 1) add_tile<Rows, 1>(product, row, column, ahead.next());
    column += vectors * kWidth;
    left -= vectors;
  }
}

void centre(const Columns& x, const Columns& y, size_t rows, const double* scales, double* out) {
  const size_t side = x.count + y.count + 1;
  for (size_t first = 0; first < rows; first += kMomentRows)
    centre_pair(x, y, first, smaller(kMomentRows, rows - first), scales, out + first * side, side);
}

// Short rows are multiplied as they lie, and waste no lanes on the padding of a panel.
void narrow_gram(const Columns& x, const Columns& y, size_t rows, const double* scales, double* out,
                 double* block) {
  const size_t side = x.count + y.count + 1, stride = padded(side);
  double* lower = block + kMomentRows * stride;
  __builtin_memset(block, 0, sizeof(double) * (kMomentRows + side) * stride);
  for (size_t first = 0; first < rows; first += kMomentRows) {
    const Product product{block, block, stride, smaller(kMomentRows, rows - first), lower, stride};
    centre_pair(x, y, first, product.rows, scales, block, stride);
    Lookahead ahead = first + 2 * kMomentRows <= rows ? Lookahead(x, y, first + kMomentRows) : Lookahead();
    for (size_t row = 0; row < side; row += kTileRows) {
      const size_t count = smaller(kTileRows, side - row);
      add_strip(product, row, count, row + count, ahead);
    }
  }
  for (size_t i = 0; i < side; ++i)
    for (size_t j = 0; j <= i; ++j) out[i * side + j] = out[j * side + i] = lower[i * stride + j];
}

// out += left' right, for two panels. Each strip of tiles fetches its share of the panel after `right`.
__attribute__((noinline)) void add_panels(const double* left, const double* right, size_t rows, double* out) {
  const Product product{left, right, kPanel, rows, out, kPanel};
  for (size_t row = 0; row < kPanel; row += kTileRows) {
    for (size_t i = 0; i < kTileRows * kPanel; i += 8) __builtin_prefetch(out + row * kPanel + i);
    const Fetch fetch{reinterpret_cast<const char*>(right + (kPanel + row) * kPanelRows),
                      kTileRows * sizeof(double)};
    for (size_t column = 0; column < kPanel; column += kTileVectors * kWidth)
      add_tile<kTileRows, kTileVectors>(product, row, column, fetch);
  }
}

// Rows are centred straight into panels of kPanel columns, two of which fit in the first-level cache. The
// sums of each pair of panels lie together, in the order in which they are visited.
void wide_gram(const Columns& x, const Columns& y, size_t rows, const double* scales, double* out,
               double* staged) {
  const size_t side = x.count + y.count + 1, count = (side + kPanel - 1) / kPanel, stride = count * kPanel;
  constexpr size_t kPanelSize = kPanelRows * kPanel, kSquare = kPanel * kPanel;
  double *panels = staged + kStagedRows * stride, *totals = panels + (count + 1) * kPanelSize;
  __builtin_memset(staged, 0, sizeof(double) * kStagedRows * stride);
  __builtin_memset(totals, 0, sizeof(double) * kSquare * count * (count + 1) / 2);
  for (size_t first = 0; first < rows; first += kPanelRows) {
    const size_t depth = smaller(kPanelRows, rows - first);
    for (size_t row = 0; row < depth; row += kStagedRows) {
      const size_t height = smaller(kStagedRows, depth - row);
      centre_pair(x, y, first + row, height, scales, staged, stride);
      for (size_t p = 0; p < count; ++p)
        for (size_t t = 0; t < height; ++t)
          for (size_t j = 0; j < kPanel; j += kWidth)
            store(panels + p * kPanelSize + (row + t) * kPanel + j,
                  load(staged + t * stride + p * kPanel + j));
    }
    double* square = totals;
    for (size_t p = 0; p < count; ++p)
      for (size_t q = p; q < count; ++q, square += kSquare)
        add_panels(panels + p * kPanelSize, panels + q * kPanelSize, depth, square);
  }
  for (size_t row = 0; row < side; row += kPanel)
    for (size_t column = row; column < side; column += kPanel, totals += kSquare) {
      const size_t height = smaller(kPanel, side - row), width = smaller(kPanel, side - column);
      for (size_t i = 0; i < height; ++i)
        for (size_t j = 0; j < width; ++j)
          out[(row + i) * side + column + j] = out[(column + j) * side + row + i] = totals[i * kPanel + j];
    }
}

void gram(const Columns& x, const Columns& y, size_t rows, const double* scales, double* out, void* scratch) {
  const bool is_narrow = x.count + y.count + 1 <= kWidestNarrow;
  (is_narrow ? narrow_gram : wide_gram)(x, y, rows, scales, out, static_cast<double*>(scratch));
}

// In a table without padding, the window that starts at a row is that row read on past its end.
void lagged(const Columns& series, size_t rows, size_t span, const double* weights, double* products,
            double* sums, void* scratch) {
  const size_t channels = series.count, length = span * channels, stride = padded(length);
  __builtin_memset(scratch, 0, lagged_scratch_bytes(span, channels));
  double* block = static_cast<double*>(scratch);
  double* weighted = block + padded((kMomentRows + span) * channels + 8);
  double* totals = weighted + padded(kMomentRows * channels);
  double* block_sums = totals + channels * stride;
  for (size_t i = 0; i < channels; ++i) sums[i] = 0;
  Lookahead nothing;
  const size_t strips = (channels + kTileRows - 1) / kTileRows;
  for (size_t first = 0; first < rows; first += kMomentRows) {
    const size_t count = smaller(kMomentRows, rows - first);
    centre_columns(series, first, count + span - 1, nullptr, block, channels);
    if (weights) centre_columns(series, first, count, weights, weighted, channels);
    const Product product{weights ? weighted : block, block, channels, count, totals, stride};
    for (size_t strip = 0; strip < strips; ++strip) {
      const size_t row = strip * channels / strips;
      add_strip(product, row, (strip + 1) * channels / strips - row, length, nothing);
    }
    for (size_t i = 0; i < channels; i += kWidth) {
      Doubles sum{};
      for (size_t t = 0; t < count; ++t) sum += load(product.left + t * channels + i);
      store(block_sums + i, sum);
    }
    for (size_t i = 0; i < channels; ++i) sums[i] += block_sums[i];
  }
  for (size_t i = 0; i < channels; ++i)
    __builtin_memcpy(products + i * length, totals + i * stride, length * sizeof(double));
}

void mirror_upper_triangle(double* square, size_t side) {
  // Eight rows at a time fill whole cache lines of their mirror image.
  for (size_t first = 0; first < side; first += 8)
    for (size_t j = first + 1; j < side; ++j)
      for (size_t i = first; i < smaller(first + 8, j); ++i) square[j * side + i] = square[i * side + j];
}

// Each later position in the window gains one term at the end of the series, and each earlier position one
// term at its start.
void unfold(const Stretch& stretch, double* products, double* sums, void* scratch) {
  const size_t span = stretch.span, channels = stretch.channels, side = span * channels;
  const double forgetting = stretch.forgetting;
  double *running = static_cast<double*>(scratch), *weights = running + side, *decays = weights + span;
  for (size_t i = 0; i + 1 < span; ++i) {
    weights[i] = __builtin_pow(forgetting, double(span - 2 - i));
    decays[i] = __builtin_pow(forgetting, double(stretch.windows - span + 1 + i));
  }
  for (size_t channel = 0; channel < channels; ++channel) {
    const auto row_at = [=](size_t i) { return products + (i * channels + channel) * side + i * channels; };
    __builtin_memcpy(row_at(0), stretch.products + channel * side, side * sizeof(double));
    sums[channel] = stretch.sums[channel];
    for (size_t i = 1; i < span; ++i) {
      const double *rows = stretch.tail + (i - 1) * channels, *previous = row_at(i - 1),
                   value = rows[channel];
      double* row = row_at(i);
      for (size_t j = 0; j < side - i * channels; ++j) row[j] = forgetting * previous[j] + value * rows[j];
      sums[i * channels + channel] = forgetting * sums[(i - 1) * channels + channel] + value;
    }
    __builtin_memset(running, 0, side * sizeof(double));
    double running_sum = 0;
    for (size_t i = span - 1; i-- > 0;) {
      const double *rows = stretch.head + i * channels, value = weights[i] * rows[channel], decay = decays[i];
      double* row = row_at(i);
      for (size_t j = 0; j < side; ++j) running[j] += value * rows[j];
      for (size_t j = 0; j < side - i * channels; ++j) row[j] += decay * running[j];
      running_sum += value;
      sums[i * channels + channel] += decay * running_sum;
    }
  }
  mirror_upper_triangle(products, side);
}

void add_outer(double* target, size_t target_stride, const double* addend, size_t addend_stride, double scale,
               const double* vector, double coefficient, size_t side) {
  // vector[i] * vector[j] is rounded first, so that a symmetric matrix stays exactly symmetric.
  for (size_t i = 0; i < side; ++i) {
    double* row = target + i * target_stride;
    const double factor = vector[i];
    for (size_t j = 0; j < side; ++j) row[j] += coefficient * (factor * vector[j]);
    if (addend)
      for (size_t j = 0; j < side; ++j) row[j] += scale * addend[i * addend_stride + j];
  }
}

}  // namespace

const MomentKernels moment_kernels{centre, gram, lagged, unfold, add_outer};

}  // namespace hscore::HSCORE_ISA
