#include "arrays.hpp"
#include "fft_plan.hpp"

namespace hscore {
namespace {

using namespace arrays;

template <typename T>
void run(const FftPlan<T>& plan, const py::array& series, const py::array& taper, std::size_t hop,
         py::array& out) {
  const std::size_t rows = series.shape(0), channels = series.shape(1), window = plan.window();
  require(rows >= window && channels > 0 && hop > 0, "no window to transform");
  const std::size_t count = (rows - window) / hop + 1;
  const T* source = contiguous<T>(series, {rows, channels});
  const T* weights = contiguous<T>(taper, {window});
  T* target = writable<T>(out, {count, window / 2 + 1, 2 * channels});
  const py::gil_scoped_release release;
  plan.run(source, weights, target, count, hop, channels);
}

template <typename T>
void bind_plan(py::module_& module, const char* name) {
  py::class_<FftPlan<T>>(module, name)
      .def(py::init([](std::size_t window) {
        require(window > 0 && window <= 1 << 24, "window out of range");
        return new FftPlan<T>(window);
      }))
      .def("run", &run<T>);
}

}  // namespace

void bind_fft(py::module_& module) {
  bind_plan<float>(module, "FftPlan32");
  bind_plan<double>(module, "FftPlan64");
}

}  // namespace hscore
