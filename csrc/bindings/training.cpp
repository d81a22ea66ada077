#include <pybind11/pybind11.h>

namespace hscore {
void bind_training(pybind11::module_&) {}
}  // namespace hscore
