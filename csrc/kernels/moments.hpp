// Sums of products of rows, in double, for the streaming covariances.
#pragma once

#include <cstddef>

#include "isa.hpp"

namespace hscore {

// Columns of a table of float or double, to be read less `origin`.
struct Columns {
  const void* data;
  bool is_float32;
  std::ptrdiff_t stride;  // Between rows, in values.
  std::size_t count;
  const double* origin;  // (count)
};

// Rows that are centred and multiplied while they sit in the first-level cache.
constexpr std::size_t kMomentRows = 64;

// A length rounded up to whole registers of the widest kind.
static inline std::size_t padded(std::size_t length) { return (length + 7) / 8 * 8; }

// Rows wider than this are multiplied in panels, kPanelRows at a time, after centring kStagedRows at a time.
constexpr std::size_t kWidestNarrow = 120, kWidestPanel = 24, kPanelRows = 128, kStagedRows = 8;

static inline std::size_t gram_scratch_bytes(std::size_t side) {
  if (side <= kWidestNarrow) return sizeof(double) * (kMomentRows + side) * padded(side);
  // The staged rows, the panels with a spare one for prefetches to point at, and a triangle of sums.
  const std::size_t width = (side + kWidestPanel - 1) / kWidestPanel * kWidestPanel + kWidestPanel;
  return sizeof(double) * (kStagedRows + kPanelRows + width / 2) * width;
}

static inline std::size_t lagged_scratch_bytes(std::size_t span, std::size_t channels) {
  return sizeof(double) * (padded((kMomentRows + span) * channels + 8) + padded(kMomentRows * channels) +
                           (channels + 1) * padded(span * channels));
}

// The common terms of `windows` overlapping windows, and the rows at their two ends, all less one origin.
struct Stretch {
  std::size_t windows, span, channels;
  double forgetting;
  const double* products;  // (channels, span * channels), from `lagged`.
  const double* sums;      // (channels), from `lagged`.
  const double* head;      // The first 2 * span - 2 rows.
  const double* tail;      // The last span - 1 rows.
};

static inline std::size_t unfold_scratch_bytes(std::size_t span, std::size_t channels) {
  return sizeof(double) * (span * channels + 2 * span);
}

// Below, z is the row [x - origin, y - origin, 1], and `side` is its length. Null scales or weights are ones.
// Scratch is aligned to 64.
struct MomentKernels {
  // out (rows, side) = scale * z.
  void (*centre)(const Columns& x, const Columns& y, std::size_t rows, const double* scales, double* out);
  // out (side, side) = the sum of scale^2 * z z'.
  void (*gram)(const Columns& x, const Columns& y, std::size_t rows, const double* scales, double* out,
               void* scratch);
  // With r = series - origin, and sums over t < rows: products (channels, span * channels) = the sum of
  // weight * r[t] r[t : t + span]', and sums (channels) = the sum of weight * r[t].
  void (*lagged)(const Columns& series, std::size_t rows, std::size_t span, const double* weights,
                 double* products, double* sums, void* scratch);
  // The weighted sums of the windows (span * channels) and of their outer products (a square of that side).
  void (*unfold)(const Stretch& stretch, double* products, double* sums, void* scratch);
  // target += scale * addend + coefficient * vector vector', over a square. The addend may be null.
  void (*add_outer)(double* target, std::size_t target_stride, const double* addend,
                    std::size_t addend_stride, double scale, const double* vector, double coefficient,
                    std::size_t side);
};

HSCORE_DECLARE_TABLE(MomentKernels, moment_kernels)

}  // namespace hscore
