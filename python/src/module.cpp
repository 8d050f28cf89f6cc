// The extension. Its submodule `tercet._core.X` is the compiled part of `tercet.X`.

#include "binding/function.hpp"
#include "modules.hpp"
#include "tercet/options.hpp"

NB_MODULE(_core, m) {
  using namespace tercet::python;
  // An array that a program still holds at exit is no fault of the library's.
  nb::set_leak_warnings(false);
  watch_interpreter();
  load_dtypes();
  forward_errors_and_warnings();
  m.attr("__version__") = to_python(tercet::version());

  bind_array(m);
  bind_devices(m);
  bind_streams(m);
  bind_subscripts(m);
  bind_creation(m);
  bind_manipulation(m);
  bind_elementwise(m);
  bind_reductions(m);
  bind_selection(m);
  bind_contraction(m);
  bind_shorthands(m);
  bind_statistics(m);
  bind_float8(m);
  bind_dlpack(m);
  bind_matmul(m);
  bind_sparse(m);
  bind_guest(m);
  def(m, "_after_each_call(function, hook)", after_each_call);

  const nb::module_ linalg = m.def_submodule("linalg");
  bind_factorizations(linalg);
  bind_factor_parts();
  bind_solves(linalg);
  bind_algebra(linalg);
  bind_norms(linalg);
  bind_hermitian(linalg);
  bind_spectral(linalg);
  bind_nonsymmetric(linalg);

  const nb::module_ runtime = m.def_submodule("runtime");
  bind_supervision(runtime);
  bind_launching(runtime);

  bind_autodiff(m.def_submodule("autodiff"));
  bind_dist(m.def_submodule("dist"));
  bind_fft(m.def_submodule("fft"));
  bind_io(m.def_submodule("io"));
  bind_nn(m.def_submodule("nn"));
  bind_ops(m.def_submodule("ops"));
  bind_random(m.def_submodule("random"));
  bind_special(m.def_submodule("special"));
  bind_tensor(m.def_submodule("tensor"));
}
