// The constructors of the dense factor objects, by which `pickle` and `copy` make them again.

#include "binding/class.hpp"
#include "modules.hpp"
#include "tercet/factors.hpp"

namespace tercet::python {

using namespace linalg;

namespace {

using MaybeArray = const std::optional<Array>&;

/// `parts` gives the arguments of the constructor.
template <class Factors>
void def_pickling(std::string_view signature, auto construct, auto parts) {
  Class<Factors>()
      .init(signature, construct, "From the arrays that a pickle of such an object holds.")
      .def("__reduce__(self)", [parts](Instance<Factors> self) {
        return nb::object(nb::make_tuple(self.object.type(), to_python(parts(*self))));
      });
}

LuFactors make_lu(const Array& lu, const Array& pivots, const Array& swaps, const Array& info) {
  if (lu.ndim() < 2 || swaps.shape() != lu.shape().first(-2) || info.shape() != swaps.shape()) {
    throw ArgumentError("LuFactors: these arrays are not the parts of one factorization");
  }
  return {lu, pivots, swaps, info};
}

QrFactors make_qr(const Array& reflectors, const Array& triangles, const Array& r, MaybeArray order,
                  MaybeArray turn) {
  return QrFactors({reflectors, triangles, r, order, turn});
}

LdlFactors make_ldl(const Array& l, const Array& bands, const Array& order, bool hermitian) {
  return LdlFactors({l, bands, order, hermitian});
}

}  // namespace

void bind_factor_parts() {
  def_pickling<LuFactors>("(self, lu, pivots, swaps, info)", make_lu, [](const LuFactors& f) {
    return std::tuple(f.lu, f.pivots, f.swaps, f.info);
  });
  def_pickling<QrFactors>("(self, reflectors, triangles, R, P, turn)", make_qr,
                          [](const QrFactors& f) {
                            const auto [reflectors, triangles, r, order, turn] = f.parts();
                            return std::tuple(reflectors, triangles, r, order, turn);
                          });
  def_pickling<LdlFactors>("(self, L, bands, P, hermitian)", make_ldl, [](const LdlFactors& f) {
    const auto [l, bands, order, hermitian] = f.parts();
    return std::tuple(l, bands, order, hermitian);
  });
}

}  // namespace tercet::python
