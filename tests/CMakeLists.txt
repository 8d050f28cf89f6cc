find_package(GTest QUIET)
if(NOT TARGET GTest::gtest) # 1.12.1
  tercet_fetch(googletest google/googletest release-1.12.1 gtest GTest::gtest INSTALL_GTEST)
endif()

# The environment in which CUDA is emulated: NVRTC compiles each kernel, and the emulator runs it.
# What is compiled is kept in the build tree.
set(emulator $<TARGET_FILE:cuda_emulator>)
set(emulated TERCET_CUDA_DRIVER=${emulator} TERCET_NVRTC=${emulator} EMULATOR_NVRTC=libnvrtc.so.13
             TERCET_CURAND=${emulator}
             TERCET_CUSPARSE=${emulator} TERCET_CUBLAS=${emulator} TERCET_CUSOLVER=${emulator}
             TERCET_CUDNN=${emulator}
             TERCET_CUFFT=${emulator}
             TERCET_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache)

add_subdirectory(conformance)
add_subdirectory(io)
if(TERCET_PORTABLE_TESTS)
  return()
endif()

add_subdirectory(emulator)
add_subdirectory(dist)
add_subdirectory(fuzz)
add_subdirectory(platform)
add_subdirectory(supervision)
