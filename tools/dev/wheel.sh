# Part of ./dev: the files that are published.

readonly wheel_folder=$PWD/build/wheel

# Makes a conda environment in the given folder from the remaining arguments, unless it is there.
need_environment() {
  [[ -d $1/conda-meta ]] && return
  local installer
  installer=$(command -v micromamba || command -v mamba || command -v conda) ||
    die "wheel: needs micromamba, mamba or conda, to install a compiler for glibc 2.28"
  say "installing from conda-forge in $1: ${*:2}"
  "$installer" create --quiet --yes --prefix "$1" --override-channels -c conda-forge "${@:2}" >&2
}

run_wheel() {
  need_tools wheel
  need_sources "$wheel_folder/objects"
  export TERCET_TOOLCHAIN=$wheel_folder/toolchain TERCET_PYTHON_PREFIX
  local processor platform=64 version
  processor=$(uname -m)
  [[ $processor == x86_64 ]] || platform=$processor
  need_environment "$TERCET_TOOLCHAIN" "gxx_linux-$platform=12" "sysroot_linux-$platform=2.28"
  rm -rf "$wheel_folder/raw"
  "$venv/bin/python" -m build --sdist --outdir dist . >&2
  # The wheel for 3.12 has the stable ABI, and so serves every later version.
  (($#)) || set -- 3.11 3.12
  for version; do
    TERCET_PYTHON_PREFIX=$wheel_folder/python$version
    need_environment "$TERCET_PYTHON_PREFIX" "python=$version" pip
    # The build's own environment would be at a new path each time, and all would compile again.
    "$venv/bin/python" -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")' |
      on_each "$TERCET_PYTHON_PREFIX/bin/python" -m pip install --quiet cmake ninja >&2
    CMAKE_BUILD_PARALLEL_LEVEL=$jobs "$TERCET_PYTHON_PREFIX/bin/python" -m pip wheel --quiet \
      --no-deps --no-build-isolation --wheel-dir "$wheel_folder/raw" \
      -C build-dir="$wheel_folder/objects" -C cmake.toolchain-file=cmake/toolchains/manylinux.cmake \
      -C cmake.define.FETCHCONTENT_FULLY_DISCONNECTED=ON -C cmake.define.TERCET_REQUIRE_LICENCES=ON . >&2
  done
  # It refuses a wheel that needs more of the system than the tag allows.
  PATH=$venv/bin:$PATH auditwheel repair --plat "manylinux_2_28_$processor" --only-plat \
    --wheel-dir dist "$wheel_folder"/raw/*.whl
  ls dist/*
}
