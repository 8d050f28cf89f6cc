# Part of ./dev: the tests of other platforms, as far as this one can run them.

# Builds a preset's command and portable tests. The remaining arguments go to CMake.
build_for() {
  local preset=$1
  shift
  need_packages cmake ninja-build
  need_tools webgpu
  need_sources "build/$preset"
  configure "$preset" -DTERCET_WERROR="${TERCET_WERROR:-OFF}" "$@"
  ninja -C "build/$preset" -j "$jobs"
}

test_preset() {
  ctest --test-dir "build/$1" -j "$jobs" --output-on-failure --no-tests=error "${@:2}"
}

test_arm() {
  need_packages g++-aarch64-linux-gnu qemu-user
  build_for arm
  test_preset arm -E webgpu "$@"
}

# Clang with libc++, as on macOS.
test_clang() {
  need_packages clang-19 libc++-19-dev libc++abi-19-dev
  build_for libcxx
  test_preset libcxx "$@"
}

test_windows() {
  need_packages g++-mingw-w64-x86-64-posix wine wine64
  build_for windows
  local library
  for library in libstdc++-6 libgcc_s_seh-1 libwinpthread-1; do
    cp -u "$(x86_64-w64-mingw32-g++-posix -print-file-name=$library.dll)" build/windows/bin
  done
  export WINEPREFIX=$PWD/build/windows/wine WINEDEBUG=-all
  wineboot --init
  test_preset windows "$@"
}
