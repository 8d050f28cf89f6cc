# A stand-in for the CUDA driver, NVRTC and NVIDIA's libraries. Tercet loads it as the real ones.
add_library(cuda_emulator SHARED cublas.cpp cufft.cpp cusolver.cpp cusparse.cpp driver.cpp nvrtc.cpp
  cudnn.cpp curand.cpp memory.cpp modules.cpp threads.cpp)
tercet_configure(cuda_emulator)
target_link_libraries(cuda_emulator PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(cuda_emulator PRIVATE
  HOST_COMPILER="${CMAKE_CXX_COMPILER}" PRELUDE="${CMAKE_CURRENT_SOURCE_DIR}/prelude.hpp")
# Fibers jump between stacks, which fortified jumps, shadow stacks and sanitizers take for faults.
target_compile_options(cuda_emulator PRIVATE -U_FORTIFY_SOURCE -fcf-protection=none -fno-sanitize=all)

# wgpu-native with a few functions replaced, to stage a wrong version and a lost device.
if(TERCET_WGPU_LIBRARY)
  add_library(wgpu_faults SHARED wgpu_faults.cpp)
  tercet_configure(wgpu_faults)
  target_include_directories(wgpu_faults SYSTEM PRIVATE ${TERCET_WGPU_INCLUDE_DIR})
  target_link_options(wgpu_faults PRIVATE LINKER:--no-as-needed)
  target_link_libraries(wgpu_faults PRIVATE ${TERCET_WGPU_LIBRARY} ${CMAKE_DL_LIBS})
endif()
