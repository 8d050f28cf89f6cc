# A stand-in for NCCL between emulated GPUs.
add_library(nccl_emulator SHARED nccl.cpp)
tercet_configure(nccl_emulator)
target_link_libraries(nccl_emulator PRIVATE cuda_emulator)
set_target_properties(nccl_emulator PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/../emulator)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3 COMPONENTS CXX)
if(NOT MPI_FOUND)
  add_test(NAME dist COMMAND sh -c "echo 'SKIPPED: MPI is not installed'; exit 77")
  set_tests_properties(dist PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

add_executable(tercet_dist_tests collectives.cpp matrices.cpp solvers.cpp world.cpp
  ../conformance/support_sparse.cpp)
tercet_configure(tercet_dist_tests)
target_compile_options(tercet_dist_tests PRIVATE -O0)
target_include_directories(tercet_dist_tests PRIVATE ../conformance)
target_link_libraries(tercet_dist_tests PRIVATE tercet_test_support MPI::MPI_CXX)

add_dependencies(tercet_dist_tests nccl_emulator)

# Open MPI's settings for any user and any count of cores, on this machine alone.
file(STRINGS open_mpi.env open_mpi REGEX "^[A-Z]")

function(tercet_test_ranks name ranks)
  add_test(NAME dist.${name}.${ranks}
    COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
            $<TARGET_FILE:tercet_dist_tests> --gtest_brief=1)
  set_tests_properties(dist.${name}.${ranks} PROPERTIES
    ENVIRONMENT "${open_mpi};TERCET_THREADS=1;${ARGN}" SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

foreach(ranks 1 2 3 4)
  tercet_test_ranks(cpu ${ranks} TERCET_TEST_DEVICE=cpu)
endforeach()
set(reduced TERCET_TEST_REQUIRE_DEVICE=1 TERCET_TEST_SMALL=1)
tercet_test_ranks(cuda.emulated 2 TERCET_TEST_DEVICE=cuda ${reduced} ${emulated}
  TERCET_NCCL=$<TARGET_FILE:nccl_emulator>)
tercet_test_ranks(webgpu 2 TERCET_TEST_DEVICE=webgpu ${reduced})
# With the real NCCL, if this machine has a GPU.
tercet_test_ranks(cuda 1 TERCET_TEST_DEVICE=cuda)

# Rank 0 waits for a rank that will not come, until both are ended with this message.
function(tercet_test_fault name message)
  add_test(NAME dist.fault.${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2
    $<TARGET_FILE:tercet_dist_tests> --gtest_also_run_disabled_tests
    --gtest_filter=*.DISABLED_${name}EndsAll)
  set_tests_properties(dist.fault.${name} PROPERTIES
    ENVIRONMENT "${open_mpi};TERCET_TEST_DEVICE=cpu" PASS_REGULAR_EXPRESSION "${message}"
    TIMEOUT 120)
endfunction()

tercet_test_fault(AnErrorOfOneRank
  "rank 1 of 2 failed, so all are ended: broadcast: the root has no array")
tercet_test_fault(AStoppedRank "no heartbeat from rank 1 for 1 s")
tercet_test_fault(AStalledRank "rank 0 of 2 has waited 1 s")
