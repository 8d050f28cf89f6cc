add_library(tercet_test_support OBJECT support.cpp)
tercet_configure(tercet_test_support)
target_compile_options(tercet_test_support PRIVATE -O1)
target_link_libraries(tercet_test_support PUBLIC tercet::tercet GTest::gtest Threads::Threads)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/support\\.cpp$")
add_executable(tercet_conformance ${sources})
tercet_configure(tercet_conformance)
target_compile_options(tercet_conformance PRIVATE -O1 $<$<BOOL:${WIN32}>:-Wa,-mbig-obj>)
target_link_libraries(tercet_conformance PRIVATE tercet_test_support fmt::fmt)
tercet_precompile(tercet_conformance support.hpp)

set_property(SOURCE eigen.cpp PROPERTY COMPILE_OPTIONS -isystem${TERCET_EIGEN_INCLUDE_DIR})

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(instruction_sets avx512 avx2 scalar)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(instruction_sets neon scalar)
else()
  set(instruction_sets scalar)
endif()

# The program exits with 77 when its device is missing.
foreach(isa IN LISTS instruction_sets)
  set(environment TERCET_TEST_DEVICE=cpu TERCET_CPU_ISA=${isa})
  if(isa STREQUAL "scalar")
    list(APPEND environment TERCET_TEST_SMALL=1)
  endif()
  add_test(NAME conformance.cpu.${isa} COMMAND tercet_conformance --gtest_brief=1)
  set_tests_properties(conformance.cpu.${isa} PROPERTIES
    ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77)
endforeach()

# WebGPU on the best adapter, which without a GPU is Mesa's software one. That is slow, so the
# floating types take turns.
set(on_webgpu TERCET_TEST_DEVICE=webgpu TERCET_TEST_REQUIRE_DEVICE=1)
add_test(NAME conformance.webgpu COMMAND tercet_conformance --gtest_brief=1)
set_tests_properties(conformance.webgpu PROPERTIES ENVIRONMENT "${on_webgpu};TERCET_TEST_ROTATE=0")

if(TERCET_PORTABLE_TESTS)
  return()
endif()

# The CUDA kernels, emulated. Compiling takes most of the time, so the list is cut in two.
foreach(shard 0 1)
  add_test(NAME conformance.cuda.emulated.${shard} COMMAND tercet_conformance --gtest_brief=1)
  set(environment ${emulated} TERCET_TEST_DEVICE=cuda TERCET_TEST_REQUIRE_DEVICE=1
                  TERCET_TEST_SMALL=1 GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX=${shard})
  set_tests_properties(conformance.cuda.emulated.${shard} PROPERTIES ENVIRONMENT "${environment}")
endforeach()

# The products and the reduction to a band, which take other kernels on Hopper.
add_test(NAME conformance.cuda.hopper COMMAND tercet_conformance --gtest_brief=1
  --gtest_filter=Matmul.*:HalfProduct.*:Linear.*:ThinOnGpu.*Products*:TensorCores.*:Attention.*:*Layers.Convolve/native:*ThroughABand)
set(environment ${emulated} EMULATOR_HOPPER=1 TERCET_TEST_DEVICE=cuda TERCET_TEST_REQUIRE_DEVICE=1
                TERCET_TEST_SMALL=1)
set_tests_properties(conformance.cuda.hopper PROPERTIES ENVIRONMENT "${environment}")

# Again through a worker, with the kernels compiled by now.
add_test(NAME conformance.cuda.isolated COMMAND tercet_conformance --gtest_brief=1)
set(environment ${emulated} TERCET_TEST_DEVICE=cuda TERCET_TEST_REQUIRE_DEVICE=1
                TERCET_TEST_SMALL=1 TERCET_TEST_ISOLATED=1)
set_tests_properties(conformance.cuda.isolated PROPERTIES ENVIRONMENT "${environment}"
  DEPENDS "conformance.cuda.emulated.0;conformance.cuda.emulated.1")

# The sparse operations that cuSPARSE has, under the provider `vendor`.
set(vendor_tests Spgemm.* Spmm.* SparseTriangular.* *.Sddmm* Sparse.Fills* SparseFormats.*)
# These ask for masks, other dtypes, or bounds on the workspace.
set(native_only *.WorkspaceFollows* *.CountPast* *.SumsInOneOrder* *.ConvertToEachOther*
                *.RowsWithTheSameColumns* *.IsExactOnShortRowsNear* *.IsExactOnRowsWithMoreSums*
                *.IsExactWhenTheRowsOfBReach* *.RowsThatAreMostlyOneRow*)
string(REPLACE ";" ":" filter "--gtest_filter=${vendor_tests}-${native_only}")
add_test(NAME conformance.cuda.vendor COMMAND tercet_conformance --gtest_brief=1 ${filter})
add_test(NAME conformance.cuda.vendor.emulated COMMAND tercet_conformance --gtest_brief=1 ${filter})
set_tests_properties(conformance.cuda.vendor PROPERTIES
  ENVIRONMENT "TERCET_TEST_DEVICE=cuda;TERCET_PROVIDER=vendor" SKIP_RETURN_CODE 77)
set_tests_properties(conformance.cuda.vendor.emulated PROPERTIES
  ENVIRONMENT "${environment};TERCET_PROVIDER=vendor" DEPENDS conformance.cuda.isolated)

# The dense operations that BLAS and LAPACK, or cuBLAS and cuSOLVER, have.
set(vendor_tests Matmul.* Lu.* Cholesky.* Qr.* Factorizations.* Solve.* Eigh.* Svd.* LeastSquares.*
                 Polar.* HalfProduct.* Linear.* Float8s.*)
# These ask for integers, Jacobi's method, bits that do not depend on the threads, or a failed
# factorization's finished part.
set(native_only *.SumsIntegers* *.ReportsThatOneSweep* *.BitsDoNotDepend* *.InfinityLeavesThe*)
string(REPLACE ";" ":" filter "--gtest_filter=${vendor_tests}-${native_only}")
foreach(name IN ITEMS cpu.vendor cuda.vendor.dense cuda.vendor.dense.emulated)
  add_test(NAME conformance.${name} COMMAND tercet_conformance --gtest_brief=1 ${filter})
endforeach()
set_tests_properties(conformance.cpu.vendor PROPERTIES
  ENVIRONMENT "TERCET_TEST_DEVICE=cpu;TERCET_PROVIDER=vendor")
set_tests_properties(conformance.cuda.vendor.dense PROPERTIES
  ENVIRONMENT "TERCET_TEST_DEVICE=cuda;TERCET_PROVIDER=vendor" SKIP_RETURN_CODE 77)
set_tests_properties(conformance.cuda.vendor.dense.emulated PROPERTIES
  ENVIRONMENT "${environment};TERCET_PROVIDER=vendor" DEPENDS conformance.cuda.isolated)

# On a real GPU, if this machine has one.
add_test(NAME conformance.cuda COMMAND tercet_conformance --gtest_brief=1)
set_tests_properties(conformance.cuda PROPERTIES ENVIRONMENT TERCET_TEST_DEVICE=cuda SKIP_RETURN_CODE 77)

# WebGPU again, through a worker and with its default limits.
add_test(NAME conformance.webgpu.defaults COMMAND tercet_conformance --gtest_brief=1)
set(environment ${on_webgpu} TERCET_TEST_ROTATE=1 TERCET_TEST_ISOLATED=1 TERCET_WEBGPU_DISABLE=limits)
set_tests_properties(conformance.webgpu.defaults PROPERTIES ENVIRONMENT "${environment}")
