// The factors and tables of a real FFT of one length. Immutable, so threads can share it.
#pragma once

#include <vector>

#include "kernels/fft.hpp"

namespace hscore {

template <typename T>
class FftPlan {
 public:
  explicit FftPlan(std::size_t window);
  // The view points into this object's own tables.
  FftPlan(const FftPlan&) = delete;
  FftPlan& operator=(const FftPlan&) = delete;

  std::size_t window() const { return view_.window; }
  // The arrays have the shapes that FftJob states.
  void run(const T* series, const T* taper, T* out, std::size_t count, std::size_t hop,
           std::size_t channels) const;

 private:
  void plan_passes(std::size_t size);
  void plan_direct(std::size_t window);
  void plan_chirp(std::size_t points, std::size_t size);

  std::vector<FftPass<T>> passes_;
  std::vector<std::vector<Factor<T>>> pass_tables_;
  std::vector<std::size_t> order_;
  std::vector<Factor<T>> chirp_, chirp_spectrum_, untangle_, direct_;
  RealFft<T> view_;
};

}  // namespace hscore
