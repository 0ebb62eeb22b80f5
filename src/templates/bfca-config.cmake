# Defines bfca::runtime, for loops that BFCA @VERSION@ has made speculative, or offloaded.
include(CMakeFindDependencyMacro)
find_dependency(OpenMP COMPONENTS C)

if(NOT TARGET bfca::runtime)
  get_filename_component(_bfca_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(bfca::runtime INTERFACE IMPORTED)
  target_include_directories(bfca::runtime INTERFACE "${_bfca_prefix}/include")
  # A speculating thread may be interrupted anywhere, so it must never be in the dynamic linker.
  target_link_options(bfca::runtime INTERFACE "LINKER:-z,now")
  target_link_libraries(bfca::runtime INTERFACE
    "${_bfca_prefix}/lib/libatlas.a" "${_bfca_prefix}/lib/libloopripper.a" OpenMP::OpenMP_C ${CMAKE_DL_LIBS} m -pthread)
  unset(_bfca_prefix)
endif()
